//===- Control.td - Loops and branches ---------------------*- tablegen -*-===//
//
// Regions use outer values directly. Types that have to match may differ in
// their strides. A result never shares memory with another tensor.
//
//===----------------------------------------------------------------------===//

include "Prims/Base.td"

def Prims_WhileOp : Op<Prims_Dialect, "while", [SingleBlock]> {
  let summary = "Runs its body for as long as a 0-d bool holds";
  let description = [{
    The body takes the carries, and yields their next values, then whether to
    go on. The predicate says whether to start. So a trace's condition stands
    twice, and fuses with the code that it follows. A `count`, a list of one,
    tells in advance how often the body will run.
  }];
  let arguments = (ins Variadic<Tensor>:$inits, Tensor:$predicate,
                       OptionalAttr<Exprs>:$count);
  let results = (outs Variadic<Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $predicate `carry` `(` $inits `)` (`count` $count^)? attr-dict `:`
    functional-type(operands, results) $region
  }];
  let hasRegionVerifier = 1;
}

def Prims_IfOp : Op<Prims_Dialect, "if", [SingleBlock, NoRegionArguments]> {
  let summary = "Runs one of two branches, and gives what that yields";
  let arguments = (ins Tensor:$predicate);
  let results = (outs Variadic<Tensor>:$results);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $predicate attr-dict `:` functional-type(operands, results) $thenRegion
    `else` $elseRegion
  }];
  let hasRegionVerifier = 1;
}

def Prims_YieldOp : Op<Prims_Dialect, "yield",
    [Terminator, ParentOneOf<["WhileOp", "IfOp"]>]> {
  let summary = "Ends a region; operand k becomes result k";
  let arguments = (ins Variadic<Tensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
