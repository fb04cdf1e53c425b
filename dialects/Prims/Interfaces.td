//===- Interfaces.td - What passes ask of a prim -----------*- tablegen -*-===//

#ifndef THUNDERC_PRIMS_INTERFACES_TD
#define THUNDERC_PRIMS_INTERFACES_TD

include "mlir/IR/OpBase.td"

let cppNamespace = "::thunderc::prims" in {

def Inferred : OpInterface<"InferredOp"> {
  let methods = [InterfaceMethod<[{
      The type of every result, strides aside, or what is wrong in PyTorch's
      terms. What the operands leave open is read from the result's type.
    }], "::llvm::Expected<::thunderc::prims::TensorType>", "inferType">];
  let verify = [{ return ::thunderc::prims::verifyInferredType($_op); }];
}

def Indexing : OpInterface<"IndexingOp"> {
  let description = "Each element of the result is one of the first operand's.";
  let methods = [InterfaceMethod<
    "Where in the operand the result's element at `index` comes from.",
    "::thunderc::Exprs", "getSourceIndex",
    (ins "::llvm::ArrayRef<::thunderc::Expr>":$index)>];
}

}

#endif // THUNDERC_PRIMS_INTERFACES_TD
