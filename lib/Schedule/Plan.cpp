//===- Plan.cpp - Choose schedules for a CPU ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Schedule/Geometry.h"
#include "glu/Schedule/Passes.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUPLANPASS
#include "glu/Schedule/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

static int64_t knob(const char *name, int64_t value) {
  const char *text = getenv(name);
  return text ? atoi(text) : value;
}

/// The order that all weights of `projection` have, if they agree.
static std::optional<Order> getCommonOrder(const Projection &projection) {
  Order order = projection.weights.front().layout.getOrder();
  if (projection.weights.back().layout.getOrder() != order)
    return std::nullopt;
  return order;
}

static TilingAttr chooseTiling(const Projection &projection, DotStep dot,
                               bool fewTokens, const CpuTarget &target) {
  MLIRContext *context = dot.operandType.getContext();
  std::optional<Order> order = getCommonOrder(projection);
  if (fewTokens && order == Order::OutIn)
    return TilingAttr::get(context, Form::Inner, knob("IT", 4),
                           knob("IV", target.registers / 8),
                           knob("ID", 2048) / dot.getOperandBytes(),
                           knob("IW", 16));
  int64_t tokens = knob("T", target.registers / 4);
  int64_t vectors = knob("V", target.lanes == 16 ? 2 : 3);
  int64_t units = vectors * dot.lanes;
  if (fewTokens && order == Order::InOut)
    return TilingAttr::get(context, Form::Outer, tokens, vectors,
                           knob("JD", 16), units * knob("JW", 32));
  return TilingAttr::get(
      context, order == Order::Panels ? Form::Outer : Form::Staged, tokens,
      vectors, knob("D", 128) * dot.depth, units * knob("W", 1));
}

static ArrayAttr plan(BlockOpInterface op, const CpuTarget &target) {
  auto schedule = [&](std::optional<int64_t> upTo, bool few) -> Attribute {
    SmallVector<TilingAttr> tilings;
    for (auto [projection, dot] :
         llvm::zip_equal(op.getProjections(), selectDotSteps(op, target)))
      tilings.push_back(chooseTiling(projection, dot, few, target));
    return ScheduleAttr::get(op.getContext(), upTo,
                             few ? knob("FEW", 16) : knob("B", 256), tilings);
  };
  int64_t few = knob("FEW", 16);
  if (std::optional<int64_t> tokens = getStaticTokens(op))
    return ArrayAttr::get(op.getContext(), schedule({}, *tokens <= few));
  if (llvm::all_of(op.getProjections(), [](const Projection &projection) {
        return getCommonOrder(projection) == Order::Panels;
      }))
    return ArrayAttr::get(op.getContext(), schedule({}, false));
  return ArrayAttr::get(op.getContext(),
                        {schedule(few, true), schedule({}, false)});
}

namespace {
struct PlanPass final : glu::impl::GluPlanPassBase<PlanPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> cpu =
        CpuTarget::lookup(target, getOperation()->getLoc());
    if (failed(cpu))
      return signalPassFailure();
    WalkResult result = getOperation()->walk([&](BlockOpInterface op) {
      if (!op.getSchedulesAttr())
        op.setSchedulesAttr(plan(op, *cpu));
      return WalkResult(verifySchedules(op, *cpu));
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
