//===- Streams.cpp - Streams, events and graphs ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include <chrono>

using namespace mlir::glu::standin;

namespace {
struct Marker {
  bool isRecorded = false;
  CUstream stream = nullptr;
  std::optional<std::chrono::steady_clock::time_point> time;
};
} // namespace

static auto &events = *new Handles<std::shared_ptr<Marker>, CUevent>();
static auto &graphs = *new Handles<std::vector<Work>, CUgraph>();
static auto &executables = *new Handles<std::vector<Work>, CUgraphExec>();

static bool isDefault(CUstream stream) {
  return !stream || stream == CU_STREAM_LEGACY ||
         stream == CU_STREAM_PER_THREAD;
}

static void spoilCapture(Stream &stream, CUresult code) {
  if (!stream.capture)
    return;
  stream.captureIsInvalid = true;
  fail(code, "this call is illegal while a stream is capturing");
}

/// The queue of a stream whose work may run now.
static Queue &getQueue(Device &device, CUstream handle) {
  if (isDefault(handle)) {
    for (Stream &stream : device.streams)
      if (stream.isBlocking)
        spoilCapture(stream, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return device.defaultQueue;
  }
  Stream &stream = device.streams.get(handle);
  spoilCapture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return stream.isBlocking ? device.defaultQueue : stream.queue;
}

void Queue::finish() {
  for (Work &work : std::exchange(pending, {}))
    work(*this);
  oldestRunning = 0;
}

void Device::enqueue(CUstream handle, Work work) {
  if (isDefault(handle) || !streams.get(handle).capture)
    return getQueue(*this, handle).pending.push_back(std::move(work));
  Stream &stream = streams.get(handle);
  if (stream.captureIsInvalid)
    throw Fault{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, ""};
  stream.capture->push_back(std::move(work));
}

void Device::finishDefaultStream() { getQueue(*this, nullptr).finish(); }

void Device::finish() {
  forbidDuringCapture();
  defaultQueue.finish();
  for (Stream &stream : streams)
    stream.queue.finish();
}

void Device::forbidDuringCapture() {
  for (Stream &stream : streams)
    spoilCapture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return callInContext([&](Device &device) {
    checkArgument(flags <= CU_STREAM_NON_BLOCKING, "the flags are unknown");
    *stream = device.streams.add({flags == CU_STREAM_DEFAULT});
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return callInContext(
      [&](Device &device) { getQueue(device, stream).finish(); });
}

CUresult cuStreamDestroy(CUstream stream) {
  return callInContext([&](Device &device) {
    getQueue(device, stream).finish();
    device.streams.erase(stream);
  });
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  return callInContext(
      [&](Device &) { *event = events.add(std::make_shared<Marker>()); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return callInContext([&](Device &device) {
    auto marker = std::make_shared<Marker>(Marker{true, stream, std::nullopt});
    events.get(event) = marker;
    device.enqueue(stream, [marker](Queue &) {
      marker->time = std::chrono::steady_clock::now();
    });
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return callInContext([&](Device &device) {
    if (const Marker &marker = *events.get(event);
        marker.isRecorded && !marker.time)
      getQueue(device, marker.stream).finish();
  });
}

/// The time is the interpreter's, and says nothing about a GPU.
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return callInContext([&](Device &) {
    const Marker &first = *events.get(start), &last = *events.get(end);
    if (!first.isRecorded || !last.isRecorded)
      fail(CUDA_ERROR_INVALID_HANDLE, "the event was never recorded");
    if (!first.time || !last.time)
      throw Fault{CUDA_ERROR_NOT_READY, ""};
    *milliseconds =
        std::chrono::duration<float, std::milli>(*last.time - *first.time)
            .count();
  });
}

// A driver also exports the name that headers before CUDA 13 bind to.
#undef cuEventElapsedTime
extern "C" [[gnu::visibility("default"), gnu::alias("cuEventElapsedTime_v2")]]
CUresult cuEventElapsedTime(float *, CUevent, CUevent);

CUresult cuEventDestroy(CUevent event) {
  return callInContext([&](Device &) { events.erase(event); });
}

/// Every mode is held to the rules of the global one, which is the strictest.
CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return callInContext([&](Device &device) {
    if (isDefault(handle))
      fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
           "the default stream cannot capture");
    Stream &stream = device.streams.get(handle);
    if (stream.capture)
      fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
    stream.capture.emplace();
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  return callInContext([&](Device &device) {
    Stream &stream = device.streams.get(handle);
    auto captured = std::exchange(stream.capture, std::nullopt);
    *graph = nullptr;
    if (!captured)
      fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (std::exchange(stream.captureIsInvalid, false))
      throw Fault{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, ""};
    *graph = graphs.add(std::move(*captured));
  });
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph,
                            unsigned long long flags) {
  return callInContext(
      [&](Device &) { *executable = executables.add(graphs.get(graph)); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return callInContext([&](Device &device) {
    for (const Work &work : executables.get(executable))
      device.enqueue(stream, work);
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return callInContext([&](Device &) { graphs.erase(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return callInContext([&](Device &) { executables.erase(executable); });
}
