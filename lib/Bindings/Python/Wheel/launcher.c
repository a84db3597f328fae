//===- launcher.c - Start a tool whose code is in libGluC -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The build defines GLU_MAIN as the name that the tool's `main` has there.
int GLU_MAIN(int argc, char **argv); // NOLINT(readability-identifier-naming)

int main(int argc, char **argv) { return GLU_MAIN(argc, argv); }
