//===- Transform.cpp - Winograd's F(m, 3) in one dimension ----------------===//

#include "Cpu/Transforms/Winograd/Transform.h"

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::kernel::winograd;

/// x * factor + addend
static Value addMultiple(NestBuilder &nest, Value x, double factor,
                         Value addend) {
  if (std::abs(factor) == 1)
    return nest.apply(factor > 0 ? Function::Add : Function::Sub, {addend, x});
  return nest.apply(Function::Fma,
                    {x, nest.add(nest.b.fullLike(x, factor)), addend});
}

double Transform::weightOf(int64_t point, int64_t tap) const {
  if (point == points() - 1)
    return tap == 2;
  SmallVector<double> finite{0};
  for (double p : pairs)
    finite.append({p, -p});
  double weight = std::pow(finite[point], tap);
  for (double other : finite)
    if (other != finite[point])
      weight /= finite[point] - other;
  return weight;
}

/// The value at a point weighs the inputs by the coefficients of the polynomial
/// whose roots are the other finite points.
Line Transform::toPoints(NestBuilder &nest, const Line &inputs) const {
  auto withRoots = [&](Line line, ArrayRef<double> roots, double except) {
    for (double p : roots) {
      if (p == except)
        continue;
      for (size_t k = 0; k + 2 < line.size(); ++k)
        line[k] = addMultiple(nest, line[k], -p * p, line[k + 2]);
      line.pop_back_n(2);
    }
    return line;
  };
  Line ends = withRoots(inputs, pairs, 0), values{ends.front()};
  for (double p : pairs) {
    Line rest = withRoots(inputs, pairs, p);
    for (double point : {p, -p})
      values.push_back(addMultiple(nest, rest[1], point, rest[2]));
  }
  values.push_back(ends.back());
  return values;
}

Line Transform::fromPoints(NestBuilder &nest, const Line &products) const {
  Line results(outputs());
  results.front() = products.front();
  results.back() = products.back();
  for (auto [k, p] : llvm::enumerate(pairs))
    for (auto [power, result] : llvm::enumerate(results)) {
      Value both = addMultiple(nest, products[2 * k + 2],
                               power % 2 == 0 ? 1 : -1, products[2 * k + 1]);
      double factor = std::pow(p, power);
      result =
          result ? addMultiple(nest, both, factor, result)
                 : nest.apply(Function::Mul,
                              {both, nest.add(nest.b.fullLike(both, factor))});
    }
  return results;
}
