//===- Passes.td - Passes over the prims dialect -----------*- tablegen -*-===//
//
// They are listed in the order in which they run. The examples are abridged:
// they nest some ops, and leave out broadcasts and most types.
//
//===----------------------------------------------------------------------===//

include "mlir/Pass/PassBase.td"

def PropagateStrides : Pass<"propagate-strides", "mlir::ModuleOp"> {
  let summary = "Gives every tensor the strides that eager PyTorch would";
  let description = [{
    Arguments with no strides become contiguous. Other strides in the input are
    ignored. A view that the strides do not allow is an error.

    Before:
      %t = prims.transpose %x [1, 0] : <f32[4, 6]> -> <f32[6, 4]>
    After:
      %t = prims.transpose %x [1, 0] : <f32[4, 6][6, 1]> -> <f32[6, 4][1, 6]>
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

    Before:
      %row = prims.squeeze (prims.slice %x <[1, 0]> to <[2, 6]>) [0]
      prims.copy_ %ones to %row
      %y = prims.elementwise exp(%x)
    After:
      %new = prims.scatter %ones into %x[%rows, %columns]
      %y = prims.elementwise exp(%new)
      prims.commit %new to %x
  }];
}

def SplitComplex : Pass<"split-complex", "mlir::ModuleOp"> {
  let summary = "Turns each complex tensor into two real ones";
  let description = [{
    Runs after functionalize. A complex argument or result becomes a real one
    with a last dimension of 2.

    Before:
      %y = prims.elementwise neg(%x) : <c64[4]>
    After:
      %re = prims.elementwise neg(prims.reindex %x <[4] -> [i0, 0]>)
      %im = prims.elementwise neg(prims.reindex %x <[4] -> [i0, 1]>)
      %y = prims.cat (prims.reshape %re), (prims.reshape %im) along 1 : <f32[4, 2]>
  }];
}

def ExpandMoments : Pass<"expand-moments", "mlir::ModuleOp"> {
  let summary = "Turns `var_mean` into sums that are safe from cancellation";
  let description = [{
    Data that can be read twice from cache is centred on its mean. Other data is
    centred on its first element and summed in f64, in one pass. Either way,
    equal elements have themselves as their mean, and a variance of 0.

    Before:
      %variance, %mean = prims.var_mean %x over [1]
    After:
      %d = prims.elementwise sub(%x, %centre)
      %sum = prims.reduce sum %d over [1]
      %squares = prims.dot %d, %d over [1]
      ... // mean = centre + sum / n, variance = (squares - sum^2 / n) / n
  }];
}

def Simplify : Pass<"simplify", "mlir::ModuleOp"> {
  let summary = "Folds, merges common subexpressions and removes dead code";
  let description = [{
    Runs after functionalize, in one sweep, and drops the strides of
    intermediates. It changes no bit of any result.

    Before:
      %a = prims.elementwise exp(%x)
      %b = prims.elementwise exp(prims.clone %x)
      %dead = prims.elementwise sin(%x)
      return %a, %b
    After:
      %a = prims.elementwise exp(%x)
      return %a, %a
  }];
}

def FuseAttention : Pass<"fuse-attention", "mlir::ModuleOp"> {
  let summary = "Turns a product, a softmax and a product into `attention`";
  let description = [{
    Runs after simplify. Only a constant scale and one mask may come between
    them, and nothing else may use the scores.

    Before:
      %scores = prims.dot %q, %k over [4]
      %weights = ... // the softmax of %scores
      %y = prims.dot %weights, %v over [4]
    After:
      %y = prims.attention %q, %k, %v
  }];
}

def ExpandAttention : Pass<"expand-attention", "mlir::ModuleOp"> {
  let summary = "Turns `attention` into a product, a softmax and a product";
  let description = [{
    It takes the place of fuse-attention at -O0, and follows it on a GPU.

    Before:
      %y = prims.attention %q, %k, %v
    After:
      %scores = prims.dot %q, %k over [4]
      %weights = ... // the softmax of %scores
      %y = prims.dot %weights, %v over [4]
  }];
  let options = [Option<"forGpu", "for-gpu", "bool", "false",
                        "Leave what a GPU's fused kernel takes">];
}

def GroupProducts : Pass<"group-products", "mlir::ModuleOp"> {
  let summary = "Multiplies together the rows that have picked the same matrix";
  let description = [{
    In a mixture of experts, each row has a key that picks its weights. This sorts
    the rows by their keys, and loops over the experts that any has picked.

    Before:
      %y = prims.dot %x, (prims.gather %w[%keys, ...]) over [2]
    After:
      %order = prims.argsort %keys
      %y = prims.while ... {
        prims.bind ... to [s2000000] // the expert
        prims.bind ... to [s2000001] // how many rows it has
        %part = prims.dot (prims.gather %x[%rows, ...]), (prims.reindex %w [s2000000, ...])
        %next = prims.scatter %part into %sofar[%rows, ...] distinct
      }
  }];
  let options = [Option<"minRows", "min-rows", "int64_t", "2",
                        "The rows for each matrix, on average, that repay a loop">,
                 Option<"packs", "packs", "bool", "true",
                        "Constants are packed, which repays it for any number">];
}

def LimitKeys : Pass<"limit-keys", "mlir::ModuleOp"> {
  let summary = "Lets attention skip the masked end of a cache that is state";
  let description = [{
    The state gains a bound on the magnitudes in such caches, which every write
    updates. The limit is the end of the keys that the mask shows, if that bound
    proves that the others have no effect.

    Before:
      %k = prims.scatter %new into %cache[...]
      %y = prims.attention %q, %k, %v mask %m
    After:
      %b = prims.elementwise maximum(%bound, prims.reduce amax abs(%new))
      %n = prims.elementwise where(%b * amax abs(%q) is small, %shown, %all)
      %y = prims.attention %q, %k, %v mask %m limit %n
      prims.commit %b to %bound
  }];
  let options = [Option<"minKeys", "min-keys", "int64_t", "128",
                        "Leave shorter caches alone">];
}

def NarrowTensors : Pass<"narrow-tensors", "mlir::ModuleOp"> {
  let summary = "Computes only the part of a product or a reduction that is read";
  let description = [{
    That is if all users read one part, which is at most half. It carries on
    through their operands, so a decoder's last layer works on the last token alone.

    Before:
      %logits = prims.dot %x, %w over [2] : <f32[256, 49152, 576]> -> <f32[256, 49152]>
      %last = prims.slice %logits <[255, 0]> to <[256, 49152]>
    After:
      %row = prims.dot (prims.reindex %x), (prims.reindex %w) over [1] : <f32[49152, 576]>
      %last = prims.reindex %row
  }];
}

def ReduceRowsFirst : Pass<"reduce-rows-first", "mlir::ModuleOp"> {
  let summary = "Splits a reduction so that its first step can fuse with an earlier one";
  let description = [{
    A loss sums what a softmax gives. Summed row by row, that can be a further
    stage of the softmax's kernel, and need not go to memory.

    Before:
      %y = ... // a log-softmax over [1]
      %loss = prims.reduce sum %y over [0, 1, 2]
    After:
      %rows = prims.reduce sum %y over [1]
      %loss = prims.reduce sum %rows over [0, 1]
  }];
}
