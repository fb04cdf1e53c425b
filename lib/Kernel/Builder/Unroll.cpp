//===- Unroll.cpp - Spelling out a short axis -----------------------------===//

#include "Builder/Unroll.h"
#include "Builder/NestBuilder.h"

using namespace thunderc;
using namespace thunderc::kernel;

NestOp kernel::unrolled(const Analysis &nest, int64_t axis, bool reducesEach) {
  Operation *source = nest.body->getParentOp();
  Exprs extents(nest.extents);
  extents[axis] = 1;
  NestBuilder builder(source, source->getLoc(), extents);
  std::vector<mlir::IRMapping> fields(nest.extents[axis].hint());
  auto across = [&](ReduceOp reduce) {
    Value total;
    AxisSet rest = setOf(reduce.getAxes()) & ~only(axis);
    for (const mlir::IRMapping &values : fields) {
      Value term = values.lookup(reduce.getValue());
      Value factor = values.lookupOrNull(Value(reduce.getFactor()));
      if (reducesEach)
        term = builder.reduce(reduce.getCombiner(), term,
                              std::exchange(factor, nullptr), rest);
      if (factor)
        total = total ? builder.apply(Function::Fma, {term, factor, total})
                      : builder.apply(Function::Mul, {term, factor});
      else
        total = total ? builder.apply(functionOf(reduce.getCombiner()),
                                      {total, term})
                      : term;
    }
    return reducesEach
               ? total
               : builder.reduce(reduce.getCombiner(), total, nullptr, rest);
  };
  for (Operation &op : *nest.body) {
    builder.b.setLoc(op.getLoc());
    auto reduce = dyn_cast<ReduceOp>(op);
    bool varies = contains(nest.axesOf(&op), axis);
    Value total = reduce && !varies ? across(reduce) : nullptr;
    Exprs positions = builder.axes;
    for (auto [field, values] : llvm::enumerate(fields)) {
      positions[axis] = static_cast<int64_t>(field);
      if (total)
        values.map(op.getResult(0), total);
      else if (varies || field == 0 || !isa<StoreOp>(op))
        builder.inlineOp(&op, positions, values);
    }
  }
  return collapseAxes(builder.finish());
}
