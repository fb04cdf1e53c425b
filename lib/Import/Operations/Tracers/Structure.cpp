//===- Structure.cpp - Numbers from tensors, and assertions ---------------===//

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

static void assertMetadata(Tensor x, std::optional<Exprs> shape, Object,
                           std::optional<DType> dtype) {
  require(!shape || demandEqual(*shape, x.shape()),
          "expected shape {0}, but got {1}", shape.value_or(Exprs()),
          x.shape());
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

static void addExclusions(Table &table) {
  table.exclude("higher_order.associative_scan", "write it with scan");
  table.exclude(
      "aten.rand|aten.rand_like|aten.randn|aten.randn_like|aten.randint|"
      "aten.randint_like|aten.randperm|aten.random|aten.uniform|aten.normal|"
      "aten.normal_functional|aten.bernoulli|aten.multinomial|aten.poisson|"
      "aten.exponential|aten.cauchy|aten.geometric|aten.log_normal|"
      "prims.normal|prims.uniform|thunder.uniform_philox|thunder.randn|"
      "thunder.randint|thunder.multinomial",
      "random operations are not supported");
  table.exclude(
      "aten.nonzero|aten.nonzero_numpy|aten.argwhere|aten.masked_select|"
      "aten.unique|aten._unique|aten._unique2|aten.unique_dim|"
      "aten.unique_consecutive|aten.bincount",
      "results whose size depends on data are not supported");
}

void addStructure(Table &table) {
  table.laidOut("aten.item|aten._local_scalar_dense|prims.item(Tensor self)",
                [](Tensor x) { return x.item(); });
  table.laidOut("aten.is_nonzero(Tensor self)",
                [](Tensor x) { return x.item() != 0; });
  table.laidOut("aten.sym_size.{int,default}|aten.size.{int,default}(Tensor "
                "self, int? dim=None)",
                [](Tensor x, std::optional<int64_t> dim) -> Object {
                  require(!dim || x.rank() > 0,
                          "a 0-d tensor has no dimensions");
                  return dim ? Object(x.size(*dim)) : x.shape();
                });
  table.laidOut("aten.sym_numel|aten.numel(Tensor self)",
                [](Tensor x) { return x.numel(); });
  table.laidOut("aten.dim(Tensor self)", [](Tensor x) { return x.rank(); });
  table.laidOut("aten.is_floating_point(Tensor self)",
                [](Tensor x) { return x.is(Floats); });
  table.laidOut("aten.is_complex(Tensor self)",
                [](Tensor x) { return x.is(Complexes); });

  table.laidOut("aten._assert_async.{default,msg}|aten._assert_scalar|torch._"
                "check(Tensor self, str assert_msg='an assertion failed')",
                assertTrue);
  table.laidOut("aten._assert_tensor_metadata(Tensor a, SymInt[]? size=None, "
                "SymInt[]? stride=None, ScalarType? dtype=None, *, Device? "
                "device=None, Layout? layout=None)",
                assertMetadata);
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
  addExclusions(table);
}

} // namespace thunderc::importer
