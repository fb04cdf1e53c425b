//===- Enums.td - Enumerations of the prims dialect --------*- tablegen -*-===//

#ifndef THUNDERC_PRIMS_ENUMS_TD
#define THUNDERC_PRIMS_ENUMS_TD

include "mlir/IR/EnumAttr.td"

let cppNamespace = "::thunderc" in {

def Combiner : I32EnumAttr<"Combiner", "how two values become one", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Prod", 1, "prod">,
  I32EnumAttrCase<"Max", 2, "amax">,
  I32EnumAttrCase<"Min", 3, "amin">
]>;

// PyTorch has a setting for each, that says whether a GPU may use TF32.
def DotKind : I32EnumAttr<"DotKind", "the operator that a dot is part of", [
  I32EnumAttrCase<"Product", 0, "product">,
  I32EnumAttrCase<"Convolution", 1, "convolution">
]>;

def ReshapeKind : I32EnumAttr<"ReshapeKind", "whether a reshape copies", [
  // A view if the strides allow one, else a contiguous copy.
  I32EnumAttrCase<"Either", 0, "either">,
  // An error if the strides allow no view.
  I32EnumAttrCase<"View", 1, "view">
]>;

def LayoutRule : I32EnumAttr<"LayoutRule", "one of eager's stride rules", [
  I32EnumAttrCase<"Contiguous", 0, "contiguous">,
  I32EnumAttrCase<"ChannelsLast", 1, "channels_last">,
  // As `clone` does to the first model.
  I32EnumAttrCase<"Preserve", 2, "preserve">,
  // As for an elementwise operation on the models, which may need broadcasting.
  I32EnumAttrCase<"Elementwise", 3, "elementwise">,
  // Channels-last if all models, or any, suggest it; else contiguous.
  I32EnumAttrCase<"AllSuggest", 4, "all_suggest">,
  I32EnumAttrCase<"AnySuggests", 5, "any_suggests">,
  // The parameters list the dimensions, outermost first.
  I32EnumAttrCase<"Order", 6, "order">,
  // The parameters are the strides.
  I32EnumAttrCase<"Strides", 7, "strides">,
  // The first model's own strides, gaps and all, unless they may overlap.
  I32EnumAttrCase<"Keep", 8, "keep">,
  // As `preserve` if every model's last stride is 1; else contiguous.
  I32EnumAttrCase<"PreserveRows", 9, "preserve_rows">
]>;

// The values are those that the runtime takes.
def FailureKind : I32EnumAttr<"FailureKind", "a run-time error", [
  I32EnumAttrCase<"Index", 0, "index">,
  I32EnumAttrCase<"Division", 1, "division">,
  I32EnumAttrCase<"Assertion", 2, "assertion">
]>;

}

#endif // THUNDERC_PRIMS_ENUMS_TD
