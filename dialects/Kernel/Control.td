//===- Control.td - Steps that hold steps ------------------*- tablegen -*-===//
//
// Values pass through buffers, so these have no results. A buffer that is
// allocated in a region lasts for one pass through it.
//
//===----------------------------------------------------------------------===//

include "Kernel/Base.td"

class Kernel_ControlOp<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits #
         [SingleBlockImplicitTerminator<"EndOp">, NoRegionArguments,
          RecursiveMemoryEffects]> {
  let hasVerifier = 1;
}

def Kernel_EndOp : Op<Kernel_Dialect, "end", [Terminator, Pure]> {
  let summary = "Ends a region, and is not printed";
  let assemblyFormat = "attr-dict";
}

def Kernel_IfOp : Kernel_ControlOp<"if"> {
  let summary = "Runs one of two branches, by a buffer of one bool";
  let arguments = (ins ReadBuffer:$predicate);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $predicate attr-dict `:` type($predicate) $thenRegion `else` $elseRegion
  }];
}

def Kernel_LaunchOp : Kernel_ControlOp<"launch"> {
  let summary = "Nests that run side by side";
  let description = [{
    They do not depend on each other. On a CPU each is one task. On a GPU they are
    one kernel, and each gets a share of its blocks. With a `prologue`, every block
    first runs all of the first nest. What that writes stays in shared memory, where
    the others read it.
  }];
  let arguments = (ins UnitAttr:$prologue);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`prologue` $prologue^)? attr-dict-with-keyword $region";
}

def Kernel_RepeatOp : Kernel_ControlOp<"repeat", [AttrSizedOperandSegments]> {
  let summary = "Runs its body once, and then until a bool or a count says stop";
  let description = [{
    `swapping` lists pairs of buffers. Between iterations, the two of a pair
    trade their memory. After the loop the first holds what it last held, and
    the second has its own memory again, with any content.
  }];
  let arguments = (ins Arg<Optional<Buffer>, "", [MemRead]>:$done,
                       OptionalAttr<Exprs>:$count,
                       Arg<Variadic<Buffer>, "", [MemRead, MemWrite]>:$swapped);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`until` $done^ `:` type($done))? (`count` $count^)?
    (`swapping` $swapped^ `:` type($swapped))? attr-dict-with-keyword $region
  }];
}
