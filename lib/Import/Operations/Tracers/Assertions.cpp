//===- Assertions.cpp - What a trace asserts ------------------------------===//

#include "Table/Table.h"

namespace thunderc::importer {

static void assertTrue(const Tensor &condition, StringRef message) {
  if (condition.equals(1) || assertOnSizes(condition, message))
    return;
  require(demandEqual(condition.numel(), 1),
          "the truth of a tensor with {0} elements is ambiguous",
          condition.numel());
  builder().check(condition, FailureKind::Assertion, message);
}

static void guard(const Tensor &condition, StringRef message) {
  require(!condition.equals(0), "{0}, which no call can have", message);
  if (!guardSizes(condition, message))
    assertTrue(condition, message);
}

static void assertMetadata(Tensor x, std::optional<Exprs> shape,
                           std::optional<Exprs> strides,
                           std::optional<DType> dtype) {
  require(!shape || demandEqual(*shape, x.shape()),
          "expected shape {0}, but got {1}", shape.value_or(Exprs()),
          x.shape());
  if (strides) {
    auto own = call("aten.sym_stride", {x}).as<Exprs>();
    require(demandEqual(*strides, own), "expected strides {0}, but got {1}",
            *strides, own);
  }
  require(!dtype || dtype == x.dtype(), "expected dtype {0}, but got {1}",
          dtype.value_or(x.dtype()), x.dtype());
}

static void assertRange(const Tensor &number, int64_t low, int64_t high) {
  std::string range =
      llvm::formatv(": it must be in the range [{0}, {1}]", low, high);
  for (const Tensor &holds : {number >= low, number <= high})
    if (!assertOnSizes(holds, "invalid size" + range))
      builder().check(holds, FailureKind::Assertion, "invalid value {}" + range,
                      number);
}

void addAssertions(Table &table) {
  table.laidOut("aten._assert_async.{default,msg}|aten._assert_scalar|torch._"
                "check(Tensor self, str assert_msg='an assertion failed')",
                assertTrue);
  table.laidOut("aten._assert_tensor_metadata(Tensor a, SymInt[]? size=None, "
                "SymInt[]? stride=None, ScalarType? dtype=None, *, Device? "
                "device=None, Layout? layout=None)",
                assertMetadata);
  table.laidOut("thunderc.guard(Scalar condition, str message)", guard);
  auto constrain = [&](StringRef schema, int64_t lowest) {
    table.laidOut(schema, [=](Tensor number, std::optional<int64_t> low,
                              std::optional<int64_t> high) {
      assertRange(number, low.value_or(lowest), high.value_or(Range::highest));
    });
  };
  constrain(
      "aten.sym_constrain_range(Scalar size, *, int? min=None, int? max=None)",
      Range::lowest);
  constrain("aten.sym_constrain_range_for_size(Scalar size, *, int? min=None, "
            "int? max=None)",
            0);
}

} // namespace thunderc::importer
