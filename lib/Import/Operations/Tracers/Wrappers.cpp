//===- Wrappers.cpp - Running a graph or an operator once, in line --------===//

#include "Interpreter/Modes.h"
#include "Operations/Tracers/Graphs.h"
#include "Table/Table.h"

#include "llvm/Support/SaveAndRestore.h"

namespace thunderc::importer {

static Object callOperator(const Object &operation, ArrayRef<Object> operands) {
  const auto *symbol = operation.getIf<Symbol>();
  if (!symbol || !StringRef(symbol->name).starts_with("torch.ops.") ||
      StringRef(symbol->name).contains("higher_order"))
    refuse("expected an operator, but got {0}", operation.describe());
  return call(symbol->name, operands);
}

/// Computes as if one more operand had the dtype of the result.
static Tensor outDType(Object operation, DType dtype, Objects operands) {
  Tensors all{full({1}, 0, dtype)};
  for (const Object &operand : operands)
    if (const auto *tensor = operand.getIf<Tensor>())
      all.push_back(*tensor);
  DType common = computeType(commonType(all));
  for (Object &operand : operands)
    if (const auto *x = operand.getIf<Tensor>(); x && !x->isNumber())
      operand = x->to(common);
  return callOperator(operation, operands).as<Tensor>().to(dtype);
}

void addWrappers(Table &table) {
  table.laidOut(
      "higher_order.out_dtype(Any op, ScalarType dtype, *Any operands)",
      outDType);
  table.laidOut(
      "higher_order.wrap_with_autocast(str device_type, ScalarType? dtype, "
      "bool enabled, bool? cache_enabled, Any graph, *Any operands)",
      [](StringRef device, MaybeDType dtype, bool enabled, Object, Object graph,
         Objects operands) {
        Autocast &autocast = modes().autocast;
        llvm::SaveAndRestore enter(autocast,
                                   autocast.entered(device, dtype, enabled));
        return callGraph(graph, operands);
      });

  // What the others say concerns only autograd, or another compiler.
  auto run = [](Object graph, Objects operands) {
    return callGraph(graph, operands);
  };
  table.laidOut("higher_order.wrap|higher_order.tag_activation_checkpoint|"
                "higher_order.wrap_activation_checkpoint(Any graph, *Any "
                "operands, *, Any use_reentrant=None, Any preserve_rng_state="
                "None, Any determinism_check=None, Any debug=None)",
                run);
  table.laidOut("higher_order.hints_wrapper|higher_order.strict_mode(Any "
                "graph, Any[] operands, Any kwargs=None, Any hints=None)",
                run);
  table.laidOut(
      "higher_order.invoke_subgraph(Any graph, Any identifier, *Any operands)",
      [](Object graph, Object, Objects operands) {
        return callGraph(graph, operands);
      });
  table.laidOut("higher_order.wrap_with_set_grad_enabled(bool enabled, Any "
                "graph, *Any operands)",
                [](bool, Object graph, Objects operands) {
                  return callGraph(graph, operands);
                });
  // Effects keep their order without the token.
  table.laidOut(
      "higher_order.with_effects(Any token, Any op, *Any operands, *, Any "
      "is_matrix=None)",
      [](Object token, Object operation, Objects operands, Object isMatrix) {
        // Of ATen's operators with effects, that is the one keyword.
        Object result = isMatrix.isNone()
                            ? callOperator(operation, operands)
                            : call("aten._linalg_check_errors", operands,
                                   {{"is_matrix", isMatrix}});
        Objects all{token};
        llvm::append_range(all, result.sequence().value_or(ArrayRef(result)));
        return all;
      });
}

} // namespace thunderc::importer
