//===- GluInterfaces.td - What the block ops share ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_IR_GLUINTERFACES_TD
#define GLU_DIALECT_GLU_IR_GLUINTERFACES_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"

def Glu_BlockOpInterface
    : OpInterface<"BlockOpInterface", [DestinationStyleOpInterface]> {
  let cppNamespace = "::mlir::glu";
  let description = [{
    An op that passes each token through a chain of projections. Verifiers,
    transformations and emitters are written once, against this view.
  }];
  let methods = [
    InterfaceMethod<"The projections, in the order in which they run.",
      "::llvm::SmallVector<::mlir::glu::Projection, 2>", "getProjections">,
    InterfaceMethod<"The experts that each token visits, if there are any.",
      "std::optional<::mlir::glu::Routing>", "getRouting", (ins), "",
      "return std::nullopt;">,
    InterfaceMethod<"The tokens.", "::mlir::OpOperand &", "getInputMutable">,
    InterfaceMethod<"The destination.", "::mlir::OpOperand &",
      "getInitMutable">,
    InterfaceMethod<"The schedules, or null before planning.",
      "::mlir::ArrayAttr", "getSchedulesAttr">,
    InterfaceMethod<"Replaces the schedules.", "void", "setSchedulesAttr",
      (ins "::mlir::ArrayAttr":$schedules)>
  ];
  let extraClassDeclaration = [{
    Value getInput() { return getInputMutable().get(); }
    Value getInit() { return getInitMutable().get(); }
    ShapedType getInputType() { return cast<ShapedType>(getInput().getType()); }
    ShapedType getInitType() { return cast<ShapedType>(getInit().getType()); }

    /// Lets a kernel round the inputs of quantized weights to int8.
    static constexpr StringLiteral kInt8ActivationsAttr = "glu.int8_activations";

    /// The schedules, if they are of the kind `AttrT`; otherwise none.
    template <typename AttrT>
    SmallVector<AttrT> getSchedules() {
      ArrayAttr all = getSchedulesAttr();
      if (!all || !llvm::all_of(all, llvm::IsaPred<AttrT>))
        return {};
      return SmallVector<AttrT>(all.getAsRange<AttrT>());
    }
  }];
}

#endif // GLU_DIALECT_GLU_IR_GLUINTERFACES_TD
