//===- Windows.td - Parts of buffers -----------------------*- tablegen -*-===//

include "Kernel/Base.td"

def Kernel_WindowOp : Op<Kernel_Dialect, "window"> {
  let summary = "The elements of a buffer from `start` on, for the next nest";
  let arguments = (ins Buffer:$buffer, Exprs:$start);
  let results = (outs Buffer:$result);
  let assemblyFormat =
      "$buffer `from` $start attr-dict `:` type($buffer) `->` type($result)";
}
