//===- Serve.cpp - The worker's side of the benchmark ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Serve.h"

#include "glu/Benchmark/Timing.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <iostream>

using namespace llvm;

namespace mlir::glu {

const ExitOnError exitOnError("error: ");

/// Any message after the first; which fields count depends on `action`.
struct Request {
  std::string action;
  std::string path;
  std::string weightsPath;
  int64_t tokens = 0;
  double milliseconds = 0;
};

/// Several choices of experts for the same tokens, which share their weights.
struct Routings {
  std::unique_ptr<MemoryBuffer> experts, weights;

  size_t getBytesEach() const {
    return weights->getBufferSize() / sizeof(float) * sizeof(int64_t);
  }
  size_t size() const { return experts->getBufferSize() / getBytesEach(); }
  StringRef getExperts(size_t index) const {
    return experts->getBuffer().substr(index * getBytesEach(), getBytesEach());
  }
};

static bool fromJSON(const json::Value &value, Setup &setup, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("width", setup.width) &&
         fields.map("hidden", setup.hidden) &&
         fields.map("experts", setup.experts) &&
         fields.map("choices", setup.choices) &&
         fields.map("type", setup.type) &&
         fields.map("threads", setup.threads) &&
         fields.map("copies", setup.copies) &&
         fields.map("weights", setup.weights) &&
         fields.map("program", setup.program) &&
         fields.map("prepare", setup.prepare) &&
         fields.map("compact", setup.compact) &&
         fields.map("round_activations", setup.roundActivations) &&
         fields.map("target", setup.target);
}

static bool fromJSON(const json::Value &value, Request &request,
                     json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("do", request.action) &&
         fields.mapOptional("path", request.path) &&
         fields.mapOptional("weights", request.weightsPath) &&
         fields.mapOptional("tokens", request.tokens) &&
         fields.mapOptional("ms", request.milliseconds);
}

template <typename Message>
static std::optional<Message> receive() {
  std::string line;
  if (!std::getline(std::cin, line))
    return std::nullopt;
  return exitOnError(json::parse<Message>(line, "message"));
}

static void reply(json::Object message) {
  outs() << json::Value(std::move(message)) << '\n';
  outs().flush();
}

static std::unique_ptr<MemoryBuffer> mapFile(StringRef path) {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false);
  if (!file)
    exitOnError(createFileError(path, file.getError()));
  return std::move(*file);
}

void readFile(StringRef path, MutableArrayRef<char> buffer, size_t offset) {
  std::unique_ptr<MemoryBuffer> file = mapFile(path);
  if (file->getBufferSize() < offset + buffer.size())
    exitOnError(createFileError(path, createStringError("too short")));
  std::copy_n(file->getBufferStart() + offset, buffer.size(), buffer.begin());
}

void TimedBlock::route(StringRef, StringRef) {
  exitOnError(createStringError("it has no mixture of experts"));
}

void serve(function_ref<std::unique_ptr<TimedBlock>(const Setup &)> load) {
  std::optional<Setup> setup = receive<Setup>();
  if (!setup)
    return;
  std::unique_ptr<TimedBlock> block = load(*setup);
  reply(block->describe());

  int64_t calls = 0, routing = 0;
  Routings routings;
  while (std::optional<Request> request = receive<Request>()) {
    if (request->action == "bind") {
      block->bind(request->path, request->tokens);
      reply(block->describe());
    } else if (request->action == "route") {
      routings = {mapFile(request->path), mapFile(request->weightsPath)};
      reply({});
    } else if (request->action == "time") {
      auto runNext = [&] {
        if (setup->experts) {
          routing = calls / setup->copies % routings.size();
          block->route(routings.getExperts(routing),
                       routings.weights->getBuffer());
        }
        block->run(calls++ % setup->copies);
      };
      reply(json::Object{
          {"ms", timeCalls(request->milliseconds, /*minCalls=*/1, runNext)}});
    } else if (request->action == "save") {
      exitOnError(writeToOutput(request->path, [&](raw_ostream &file) {
        file << block->getOutput();
        return Error::success();
      }));
      reply(json::Object{{"routing", routing}});
    } else {
      exitOnError(createStringError("unknown request: " + request->action));
    }
  }
}

} // namespace mlir::glu
