//===- Interfaces.td - What passes ask of ops and schedules *- tablegen -*-===//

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

def KernelStep : OpInterface<"KernelStep"> {
  let cppNamespace = "::thunderc::kernel";
  let description = "A step that computes whole buffers, and what it costs.";
  let methods = [
    InterfaceMethod<"A word for symbols and reports, such as `row` or `sort`.",
                    "::llvm::StringRef", "getKind">,
    InterfaceMethod<"The extents of its loops.",
                    "::llvm::ArrayRef<::thunderc::Expr>", "getWorkSizes">,
    InterfaceMethod<[{
        For the step itself, or for each op in it. A function of floats counts 1,
        and a multiply-add 2.
      }], "::thunderc::kernel::Counts<::mlir::Operation *>", "countFlops">,
    InterfaceMethod<[{
        The elements that it reads or writes in each buffer. Nothing stands for
        all of every buffer.
      }], "std::optional<::thunderc::kernel::Counts<::mlir::Value>>",
      "countElements", (ins "bool":$isWritten), "", "return std::nullopt;">,
    InterfaceMethod<"Roughly its instructions, if it can run at compile time.",
                    "std::optional<double>", "countFoldingWork", (ins), "",
                    "return std::nullopt;">
  ];
}

// A schedule's field. Those that lack it answer with the default.
class Field<string type, string name, string default, string summary>
    : InterfaceMethod<summary, type, "get" # name, (ins), "", "return " # default # ";">;

let cppNamespace = "::thunderc::kernel" in {
def Schedule : AttrInterface<"Schedule"> {
  let description = "How to run a nest. Schedules.td has one for each kind and target.";
  let methods = [
    Field<"::llvm::StringRef", "Kind", "ConcreteAttr::getMnemonic().split('_').second",
          "Its name, without the target.">,
    Field<"int64_t", "Axis", "-1", "The axis along which vectors run, or -1.">,
    Field<"int64_t", "Lanes", "1",
          "The elements in a vector. More than a register has unrolls the loop.">,
    Field<"int64_t", "TileAxis", "-1", "A second axis that is walked in tiles, or -1.">,
    Field<"int64_t", "TileRows", "1", "The positions of that axis in a step.">,
    Field<"bool", "Keep", "false",
          "Whether values that a later stage needs are kept, not computed again.">,
    Field<"::thunderc::kernel::CacheLevel", "Prefetch", "CacheLevel::None",
          "The cache into which data is fetched ahead.">,
    InterfaceMethod<"Whether it moves data in tiles, which fusion must not undo.",
                    "bool", "isTiled", (ins), "", "return false;">,
    InterfaceMethod<"What it needs and the nest lacks; empty if they suit each other.",
                    "::llvm::StringRef", "findUnmet",
                    (ins "const ::thunderc::kernel::Analysis &":$nest)>
  ];
}

def CpuSchedule : AttrInterface<"CpuSchedule", [Schedule]> {
  let methods = [
    InterfaceMethod<"From how many positions on threads share the work; 0 for never.",
                    "int64_t", "getParallelFrom">,
    InterfaceMethod<"", "::thunderc::kernel::Schedule", "withParallelFrom",
                    (ins "int64_t":$positions)>,
    Field<"int64_t", "TaskSteps", "1", "The vectors that one task computes, roughly.">
  ];
}

def GpuSchedule : AttrInterface<"GpuSchedule", [Schedule]> {
  let methods = [
    InterfaceMethod<"The threads in a block.", "int64_t", "getThreads">,
    InterfaceMethod<"", "::thunderc::kernel::Schedule", "withThreads",
                    (ins "int64_t":$threads)>,
    Field<"int64_t", "Team", "1", "The threads that share a row.">,
    Field<"int64_t", "TeamStride", "1", "The distance between a team's threads.">,
    Field<"int64_t", "Unroll", "1",
          "The steps that a thread takes at once, with all their loads first.">,
    Field<"bool", "Peel", "false",
          "Whether a row's ends are read apart, so that its vectors are aligned.">
  ];
}
}

#endif // THUNDERC_KERNEL_INTERFACES_TD
