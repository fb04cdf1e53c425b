//===- Interfaces.td - What passes ask of a kernel op ------*- tablegen -*-===//

#ifndef THUNDERC_KERNEL_INTERFACES_TD
#define THUNDERC_KERNEL_INTERFACES_TD

include "mlir/IR/OpBase.td"

def Indexed : OpInterface<"IndexedOp"> {
  let cppNamespace = "::thunderc::kernel";
  let description = [{
    The op has an expression over the nest's axes. The variable `dK` in it
    stands for the K-th of its `positions`, clamped to the variable's extent.
  }];
  let methods = [
    InterfaceMethod<"The expression, then each variable's extent.",
                    "::thunderc::prims::ExprsAttr", "getExprsAttr">,
    InterfaceMethod<"", "void", "setExprsAttr",
                    (ins "::thunderc::prims::ExprsAttr":$exprs)>,
    InterfaceMethod<"", "::mlir::OperandRange", "getPositions">
  ];
  let extraSharedClassDeclaration = [{
    const Expr &getIndex() { return $_op.getExprsAttr().getValue().front(); }
    void setIndex(const Expr &index) {
      Exprs exprs($_op.getExprsAttr().getValue());
      exprs.front() = index;
      $_op.setExprsAttr(prims::ExprsAttr::get($_op->getContext(), exprs));
    }
  }];
}

#endif // THUNDERC_KERNEL_INTERFACES_TD
