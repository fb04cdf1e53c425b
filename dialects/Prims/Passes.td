//===- Passes.td - Passes over the prims dialect -----------*- tablegen -*-===//
//
// They are listed in the order in which they run.
//
//===----------------------------------------------------------------------===//

include "mlir/Pass/PassBase.td"

def PropagateStrides : Pass<"propagate-strides", "mlir::ModuleOp"> {
  let summary = "Gives every tensor the strides that eager PyTorch would";
  let description = [{
    Arguments with no strides become contiguous. Other strides in the input are
    ignored. A view that the strides do not allow is an error.
  }];
}

def Functionalize : Pass<"functionalize", "mlir::ModuleOp"> {
  let summary = "Turns writes into new values, and pins the layouts that matter";
  let description = [{
    Needs strides. A write through a view becomes a `scatter` into its base, and
    views are taken again from the new value. Written arguments get a `commit`.
    The signature receives the layout of every argument and result, and what the
    program needs of it. `layout`, `empty_strided` and `copy_` are gone. The
    remaining strides are only hints.
  }];
}

def SplitComplex : Pass<"split-complex", "mlir::ModuleOp"> {
  let summary = "Turns each complex tensor into two real ones";
  let description = [{
    Runs after functionalize. A complex argument or result becomes a real one
    with a last dimension of 2.
  }];
}

def ExpandMoments : Pass<"expand-moments", "mlir::ModuleOp"> {
  let summary = "Turns `var_mean` into sums that are safe from cancellation";
  let description = [{
    Data that can be read twice from cache is centred on its mean. Other data is
    centred on its first element and summed in f64, in one pass. Either way,
    equal elements have themselves as their mean, and a variance of 0.
  }];
}

def ReduceRowsFirst : Pass<"reduce-rows-first", "mlir::ModuleOp"> {
  let summary = "Reduces by rows first what is computed from the rows' own reductions";
  let description = [{
    A loss sums what a softmax gives. Summed row by row, that can be a further
    stage of the softmax's kernel, and need not go to memory.
  }];
}

def Simplify : Pass<"simplify", "mlir::ModuleOp"> {
  let summary = "Folds, merges common subexpressions and removes dead code";
  let description = [{
    Runs after functionalize, in one sweep, and drops the strides of
    intermediates. It changes no bit of any result.
  }];
}

def FuseAttention : Pass<"fuse-attention", "mlir::ModuleOp"> {
  let summary = "Turns a product, a softmax and a product into `attention`";
  let description = [{
    Runs after simplify. Only a constant scale and one mask may come between
    them, and nothing else may use the scores.
  }];
}

def ExpandAttention : Pass<"expand-attention", "mlir::ModuleOp"> {
  let summary = "Turns `attention` into a product, a softmax and a product";
  let description =
      "It takes the place of fuse-attention at -O0, and follows it on a GPU.";
  let options = [Option<"forGpu", "for-gpu", "bool", "false",
                        "Leave what a GPU's fused kernel takes">];
}
