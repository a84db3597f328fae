// A C program around a compiled `main` that has one result. It reads each
// argument from standard input, as a GluTensor with the size of its data in
// place of the pointer and then that data, and prints the bytes of the result.
//
// usage: host RESULT_ELEMENT_BYTES [FAULT]

#include "glu-c/Abi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MaxTensors = 16, Page = 1 << 16 };

// NOLINTBEGIN(readability-identifier-naming)
GluEntry glu_main;
GluQuery glu_main_query;
__attribute__((weak)) GluEntry glu_main_prepare;
__attribute__((weak)) GluQuery glu_main_prepare_query;
// NOLINTEND(readability-identifier-naming)

static GluContext context;

/// Memory that ends at a page which faults, full of NaNs.
static void *allocate(size_t bytes) {
  size_t usable = (bytes + Page - 1) / Page * Page;
  char *base = mmap(NULL, usable + Page, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED || mprotect(base + usable, Page, PROT_NONE))
    abort();
  return memset(base + usable - bytes, 0xff, bytes);
}

static size_t countElements(const GluTensor *tensor) {
  size_t count = 1;
  for (int64_t dim = 0; dim < tensor->rank; ++dim)
    count *= tensor->sizes[dim];
  return count;
}

static void runBackwards(void *pool, int64_t count, GluTask task,
                         void *closure) {
  while (count--)
    task(closure, count);
}

static void check(GluStatus status) {
  if (status == GLU_SUCCESS)
    return;
  fprintf(stderr, "%s\n", context.message);
  exit(status);
}

int main(int argc, char **argv) {
  size_t elementBytes = atoi(argv[1]);
  const char *fault = argc > 2 ? argv[2] : "";
  context.parallelFor = strcmp(fault, "no-pool") ? runBackwards : NULL;
  context.threads = strcmp(fault, "no-threads") ? 3 : 0;

  GluTensor arguments[MaxTensors] = {0}, result;
  GluTensor *next = arguments;
  for (; fread(next, sizeof *next, 1, stdin); ++next) {
    size_t bytes = (size_t)next->data;
    next->data = allocate(bytes);
    if (fread(next->data, 1, bytes, stdin) != bytes)
      abort();
  }

  if (glu_main_prepare) {
    check(glu_main_prepare_query(&context, arguments, next,
                                 &context.scratchBytes));
    for (GluTensor *panels = next; panels->rank; ++panels)
      panels->data = allocate(countElements(panels) * elementBytes);
    check(glu_main_prepare(&context, arguments, next));
  }

  check(glu_main_query(&context, arguments, &result, &context.scratchBytes));
  size_t bytes = countElements(&result) * elementBytes;
  result.data = allocate(bytes);
  context.scratch = allocate(context.scratchBytes);
  if (!strcmp(fault, "overlap"))
    result.data = arguments[0].data;
  if (!strcmp(fault, "small-scratch"))
    --context.scratchBytes;
  if (!strcmp(fault, "odd-scratch"))
    context.scratch = (char *)context.scratch - 8;
  if (!strcmp(fault, "small-result"))
    --result.sizes[0];
  check(glu_main(&context, arguments, &result));
  fwrite(result.data, 1, bytes, stdout);
}
