//===- Copies.cpp - Copies and casts --------------------------------------===//

#include "Table/Table.h"

#include "thunderc/Prims/Ops.h"

namespace thunderc::importer {

static Tensor convertedCopy(const Tensor &x, std::optional<DType> dtype,
                            MaybeFormat format) {
  return layoutLike(x.to(dtype.value_or(x.dtype())), x,
                    format.value_or(MemoryFormat::Preserve));
}

/// `x.to(...)`, which gives `x` itself if nothing would change.
static Tensor to(const Tensor &x, std::optional<DType> dtype, bool copy = false,
                 MaybeFormat format = {}) {
  if (copy || dtype.value_or(x.dtype()) != x.dtype())
    return convertedCopy(x, dtype, format);
  // Only a tensor of 4 or 5 dimensions can suggest any other format.
  if (!format || format == MemoryFormat::Preserve ||
      (format == MemoryFormat::Contiguous && x.rank() != 4 && x.rank() != 5))
    return x;
  // Unlike `contiguous`, it keeps a tensor that merely suggests the format,
  // gaps and all. The op says so by having its input as its model.
  Tensor result = layoutLike(x, x, *format, /*orSame=*/true);
  if (auto layout = result.value().getDefiningOp<prims::LayoutOp>())
    layout.getModelsMutable().assign(layout.getInput());
  return result;
}

/// Python's `to` tells its positional arguments apart by their types.
static Tensor pythonTo(Tensor x, SmallVector<Object, 2> targets, Object,
                       std::optional<DType> dtype, Object, bool copy,
                       MaybeFormat format) {
  int flags = 0;
  for (const Object &target : targets) {
    const auto *tensor = target.getIf<Tensor>();
    if (target.getIf<DType>())
      dtype = target.as<DType>();
    else if (tensor && !tensor->isNumber())
      dtype = tensor->dtype();
    else if (tensor && tensor->is(Bools) && ++flags == 2)
      copy = target.as<bool>();
  }
  return to(x, dtype, copy, format);
}

static void addCasts(Table &table) {
  table.laidOut(
      "aten._to_copy(Tensor self, *, ScalarType? dtype=None, MemoryFormat? "
      "memory_format=None, Layout? layout=None, Device? device=None, bool? "
      "pin_memory=None, bool non_blocking=False)",
      convertedCopy);
#define OPTIONS                                                                \
  "bool non_blocking=False, bool copy=False, MemoryFormat? "                   \
  "memory_format=None)"
  table.view("aten.to.dtype(Tensor self, ScalarType dtype, " OPTIONS,
             [](Tensor x, DType dtype, bool, bool copy, MaybeFormat format) {
               return to(x, dtype, copy, format);
             });
  table.view("aten.to.other(Tensor self, Tensor other, " OPTIONS,
             [](Tensor x, Tensor other, bool, bool copy, MaybeFormat format) {
               return to(x, other.dtype(), copy, format);
             });
  table.view(
      "aten.to.device(Tensor self, Device device, ScalarType dtype, " OPTIONS,
      [](Tensor x, Object, DType dtype, bool, bool copy, MaybeFormat format) {
        return to(x, dtype, copy, format);
      });
  table.view(
      "aten.to.dtype_layout(Tensor self, *, ScalarType? dtype=None, Layout? "
      "layout=None, Device? device=None, bool? pin_memory=None, " OPTIONS,
      [](Tensor x, std::optional<DType> dtype, Object, Object, Object, bool,
         bool copy, MaybeFormat format) { return to(x, dtype, copy, format); });
  table.view("torch.to|torch.type(Tensor self, *Any targets, *, Device? "
             "device=None, ScalarType? dtype=None, " OPTIONS,
             pythonTo);
#undef OPTIONS
  table.view("aten.type_as(Tensor self, Tensor other)",
             [](Tensor x, Tensor other) { return to(x, other.dtype()); });
  table.laidOut(
      "prims.convert_element_type(Tensor a, ScalarType dtype)",
      [](Tensor x, DType dtype) { return convertedCopy(x, dtype, {}); });
  table.laidOut(
      "prims.device_put(Tensor a, Device device, bool non_blocking=False)",
      [](Tensor x) { return x; });

#define METHOD(NAME)                                                           \
  "torch." NAME "(Tensor self, *, MemoryFormat? memory_format=None)"
  constexpr std::pair<llvm::StringLiteral, DType> methods[] = {
      {METHOD("bool"), DType::Bool},  {METHOD("byte"), DType::U8},
      {METHOD("char"), DType::I8},    {METHOD("short"), DType::I16},
      {METHOD("int"), DType::I32},    {METHOD("long"), DType::I64},
      {METHOD("half"), DType::F16},   {METHOD("bfloat16"), DType::BF16},
      {METHOD("float"), DType::F32},  {METHOD("double"), DType::F64},
      {METHOD("cfloat"), DType::C64}, {METHOD("cdouble"), DType::C128},
  };
#undef METHOD
  for (auto [schema, dtype] : methods)
    table.view(schema, [dtype](Tensor x, MaybeFormat format) {
      return to(x, dtype, /*copy=*/false, format);
    });
}

void addCopies(Table &table) {
  addCasts(table);
  table.laidOut("aten.clone|prims.clone(Tensor self, *, MemoryFormat? "
                "memory_format=None)",
                [](Tensor x, MaybeFormat format) {
                  return convertedCopy(x, {}, format);
                });
  table.view("aten.contiguous(Tensor self, *, MemoryFormat "
             "memory_format=contiguous_format)",
             [](Tensor x, MemoryFormat format) {
               return layoutLike(x, x, format, /*orSame=*/true);
             });
  table.laidOut("aten.copy(Tensor self, Tensor src, bool non_blocking=False)",
                [](Tensor x, Tensor source) {
                  return layoutLike(source.to(x.dtype()).expand(x.shape()), x);
                });
  table.view("aten.copy_|prims.copy_to(Tensor self, Tensor src, bool "
             "non_blocking=False)",
             [](Tensor x, Tensor source) { return write(x, source, source); });
  table.laidOut("prims.copy_strided(Tensor a, SymInt[] stride)",
                [](Tensor x, Exprs strides) {
                  return builder().layout(x, LayoutRule::Strides, {}, strides);
                });
}

} // namespace thunderc::importer
