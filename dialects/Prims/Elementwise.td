//===- Elementwise.td - One element from one element -------*- tablegen -*-===//

def Prims_ElementwiseOp : Prims_ValueOp<"elementwise",
    "custom<Function>($function) `` `(` $inputs `)`"> {
  let summary = "Applies a prim of Functions.def to operands of one shape";
  let arguments = (ins FunctionAttr:$function, Variadic<Tensor>:$inputs);
  let hasFolder = 1;
}

def Prims_ConvertOp : Prims_ValueOp<"convert_element_type", "$input"> {
  let summary = "A copy in another dtype, with the same order of dimensions";
  let arguments = (ins Tensor:$input);
  let hasFolder = 1;
}

def Prims_BitcastOp : Prims_ValueOp<"bitcast", "$input"> {
  let summary = "The same bits as another real dtype of the same size";
  let arguments = (ins Tensor:$input);
  let hasFolder = 1;
}

def Prims_CloneOp : Prims_ValueOp<"clone", "$input"> {
  let summary = "A copy with the same order of dimensions";
  let arguments = (ins Tensor:$input);
  let hasFolder = 1;
}

def Prims_LayoutOp : Prims_ValueOp<"layout",
    "$input $rule ($parameters^)? (`like` $models^)? (`or_same` $orSame^)?"> {
  let summary = "A copy whose strides follow one of eager's rules";
  let description = [{
    It ends the decomposition of a source operation, whose operands are the
    models, so that the strides are the source operation's. With `or_same`, an
    input that already has the layout is not copied, as in `x.contiguous()`.
    If the input is also the model of the rule `contiguous` or `channels_last`, it
    need only suggest that format, gaps and all, as in `x.to(memory_format=...)`.
  }];
  let arguments = (ins Tensor:$input, LayoutRule:$rule, Variadic<Tensor>:$models,
                       OptionalAttr<Exprs>:$parameters, UnitAttr:$orSame);
}
