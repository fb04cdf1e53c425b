//===- ThunderExecutor.cpp - Other leaves of Thunder's traces -------------===//
//
// An executed trace calls helpers of Thunder's PyTorch executor by bare names,
// and any trace may call functions that only keep Python's books.
//
//===----------------------------------------------------------------------===//

#include "Table/Table.h"
#include "Values/Sizes/Sizes.h"

namespace thunderc::importer {

static Object nllLossBackward(Tensor grad, Tensor input, Tensor target,
                              Object weight, Object reduction, int64_t ignored,
                              std::optional<Tensor> total) {
  return call(input.rank() > 2 ? "torch.nll_loss2d_backward"
                               : "torch.nll_loss_backward",
              {grad, input, target, weight, reduction, ignored,
               total.value_or(0).to(input.dtype())});
}

/// That a comparison comes out as it did when the trace was made.
static void tracedBranch(StringRef relation, Tensor a, Tensor b, bool holds) {
  // Each relation's opposite is as far from the end.
  constexpr llvm::StringLiteral relations[] = {"eq", "lt", "le",
                                               "gt", "ge", "ne"};
  const auto *found = llvm::find(relations, relation);
  require(found != std::end(relations), "'{0}' is not a comparison", relation);
  std::optional<Expr> x = knownSize(a), y = knownSize(b);
  if (!x || !y) {
    auto outcome = call("operator." + relation.str(), {a, b}).as<Tensor>();
    return builder().check(outcome == holds, FailureKind::Assertion,
                           "a number is not as the trace needs: a comparison "
                           "that it branched on comes out the other way");
  }
  relation = holds ? *found : std::rbegin(relations)[found - relations];
  if (relation.starts_with("g"))
    std::swap(x, y);
  require(relation == "eq"          ? demandEqual(*x, *y)
          : relation == "ne"        ? demandDifferent(*x, *y)
          : relation.ends_with("t") ? demandLess(*x, *y)
                                    : demandAtMost(*x, *y),
          "no call can take this branch as the trace did");
}

void addThunderExecutor(Table &table) {
  table.laidOut(
      "thunderc.traced_branch(str relation, Scalar a, Scalar b, bool holds)",
      tracedBranch);
  constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> aliases[] = {
      {"python.torch_div_prim_impl", "prims.div"},
      {"python.torch_pad_prim_impl", "thunder.pad"},
      {"python.torch_slice_prim_impl", "thunder.slice_prim"},
      {"python.torch_prims_reshape_impl", "thunder.reshape"},
      {"python.torch_stride_order_prim_impl", "thunder.stride_order"},
      {"python.torch_erfcinv_impl", "thunder.erfcinv"},
      {"python.copy_with_setitem_impl", "thunder.copy_with_setitem"},
      {"python.shallow_copy", "thunder.shallow_copy"},
      {"python.copy_", "thunder.copy_"},
      {"python.bitcast", "prims.view_of_dtype"},
      {"python.shape", "thunder.shape"},
      {"python.max_pool2d_with_indices", "aten.max_pool2d_with_indices"},
      {"python.max_pool2d_with_indices_backward",
       "aten.max_pool2d_with_indices_backward"},
      {"python.max_pool3d_with_indices", "aten.max_pool3d_with_indices"},
      {"python.max_pool3d_with_indices_backward",
       "aten.max_pool3d_with_indices_backward"},
      {"torch._softmax", "aten.softmax"},
      {"torch.__getitem__", "torch.getitem"},
      {"torch.ndimension", "aten.dim"},
      {"torch.nelement", "aten.numel"},
      {"ltorch.torch_max", "aten.max"},
      {"ltorch.adaptive_avg_pool2d_backward",
       "aten._adaptive_avg_pool2d_backward"},
      {"thunder.view", "thunder.reshape"},
      {"thunder.py_abs", "prims.abs"},
      {"thunder.py_floordiv", "operator.floordiv"},
  };
  for (auto [name, target] : aliases)
    table.alias(name, target);

  table.laidOut(
      "python.torch_nll_loss_backward_impl|ltorch.nll_loss_backward(Tensor "
      "grad, Tensor input, "
      "Tensor target, Tensor? weight, str reduction, int ignore_index, "
      "Tensor? total_weight)",
      nllLossBackward);
  table.laidOut(
      "ltorch.arange(Scalar start, Scalar? end=None, Scalar step=1, *, Device "
      "device=None, ScalarType? dtype=None)",
      [](Tensor first, Object second, Tensor step, Object, Object dtype) {
        return call("aten.arange.start_step",
                    {second.isNone() ? 0 : first,
                     second.isNone() ? first : second, step},
                    {{"dtype", dtype}});
      });
  table.laidOut("torch.batch_norm(Tensor self, Tensor? running_mean, Tensor? "
                "running_var, Tensor? weight=None, Tensor? bias=None, bool "
                "training=False, float momentum=0.1, float eps=1e-05)",
                [](Tensor x, Object mean, Object variance, Object weight,
                   Object bias, bool training, double momentum, double eps) {
                  return call("aten.batch_norm",
                              {x, weight, bias, mean, variance, training,
                               momentum, eps, false});
                });
  table.view("python.update_aliases|thunder.update_aliases(Tensor[] aliases)",
             [](Object tensors) { return tensors; });
  table.laidOut(
      "python.clear_mutable_collection|python.clear_collection|"
      "torch._set_grad_enabled_with_warning|torch.autocast_enter|"
      "torch.autocast_exit|thunder.comment|thunder.sink(*Any ignored)",
      [] {});
  table.exclude("thunder.get_grad", "compile the forward and the backward "
                                    "trace instead of the joint one");
}

} // namespace thunderc::importer
