//===- Lexer.h - The tokens of PTX ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_PARSER_LEXER_H
#define GLU_TEST_STANDIN_PARSER_LEXER_H

#include "Fault.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::glu::standin {

/// Yields words, which include their dots, strings, and single punctuation.
/// A copy looks ahead.
class Lexer {
public:
  explicit Lexer(llvm::StringRef text) : rest(text) { advance(); }

  bool atEnd() const { return token.empty(); }
  llvm::StringRef peek() const { return token; }
  /// The line of the token that was consumed last.
  unsigned line() const { return consumedLine; }

  llvm::StringRef next() {
    if (atEnd())
      reject("the text ends early");
    llvm::StringRef consumed = token;
    advance();
    return consumed;
  }

  bool accept(llvm::StringRef text) {
    if (token != text)
      return false;
    advance();
    return true;
  }

  void expect(llvm::StringRef text) {
    if (llvm::StringRef found = next(); found != text)
      reject("expected '{0}', found '{1}'", text, found);
  }

  void skipLine() {
    for (unsigned skipped = line(); !atEnd() && tokenLine == skipped;)
      advance();
  }

private:
  llvm::StringRef cut(size_t length) {
    llvm::StringRef front = rest.take_front(length);
    rest = rest.substr(length);
    tokenLine += front.count('\n');
    return front;
  }

  size_t lengthThrough(llvm::StringRef end) const {
    return std::min(rest.find(end, 1), rest.size()) + end.size();
  }

  void advance() {
    consumedLine = tokenLine;
    while (true) {
      cut(rest.find_if_not(llvm::isSpace));
      if (!rest.starts_with("//") && !rest.starts_with("/*"))
        break;
      cut(lengthThrough(rest[1] == '/' ? "\n" : "*/"));
    }
    size_t length = rest.starts_with("\"") ? lengthThrough("\"") : wordLength();
    token = cut(std::max<size_t>(length, 1));
  }

  size_t wordLength() const {
    size_t length = 0;
    while (length < rest.size()) {
      if (llvm::isAlnum(rest[length]) ||
          llvm::StringRef("_$%.").contains(rest[length]))
        ++length;
      else if (rest.substr(length).starts_with("::"))
        length += 2;
      else
        break;
    }
    return length;
  }

  llvm::StringRef rest, token;
  unsigned tokenLine = 1, consumedLine = 1;
};

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_PARSER_LEXER_H
