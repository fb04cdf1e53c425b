//===- Calibration.cpp - Running the samples before and after -------------===//

#include "Quantize/Calibration.h"
#include "Diagnostics/Progress.h"
#include "Entries/NamedEntries.h"
#include "Quantize/Images.h"
#include "Running/FloatResults.h"
#include "Running/Samples.h"
#include "Weights/Prepare.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace thunderc;
using namespace thunderc::prims;
using mlir::func::FuncOp;

static llvm::Error runSamples(const char *work, SideProgram &program,
                              const Options &options, auto visit) {
  auto samples =
      Samples::read(program, *options.quantize->samples, options.weights);
  if (!samples)
    return samples.takeError();
  Progress progress(work, (*samples)->size());
  return (*samples)->visitFloats(
      [&](size_t entry, size_t result, ArrayRef<float> values) {
        if (result == 0)
          progress.advance();
        visit(entry, result, values);
      });
}

static SmallVector<Value> resultsOf(FuncOp entry) {
  return entry.front().getTerminator()->getOperands();
}

/// What a site's weight is multiplied by, as rows of channels. Null unless the
/// product is a plain one of whole rows or images, outside any loop or branch.
/// `sizes` receives the extents of the axes that the index is over.
static std::optional<Source> inputOf(const Site &site, const Matrix &matrix,
                                     Exprs &sizes) {
  auto dot = dyn_cast<DotOp>(site.operand->getOwner());
  if (!dot || !isa<FuncOp>(dot->getParentOp()))
    return std::nullopt;
  if (std::optional<Image> image = Image::of(site, matrix)) {
    sizes = Exprs(sizesOf(image->tensor));
    std::rotate(&sizes[image->dim], &sizes[image->dim] + 1, sizes.end());
    Exprs index = axesOf(sizes);
    std::rotate(&index[image->dim], index.end() - 1, index.end());
    return Source{image->tensor, index};
  }
  if (matrix.hasTaps)
    return std::nullopt;
  Value other = dot->getOperand(1 - site.operand->getOperandNumber());
  Exprs axes = axesOf(sizesOf(other)), positions(axes.size());
  if (site.source.index[matrix.order.back()] != axes[site.channel] ||
      sizesOf(other)[site.channel] != matrix.columns)
    return std::nullopt;
  Source input = Source::of(other, axes);
  auto add = [&](int64_t axis) {
    positions[axis] = Expr::axis(sizes.size(), sizesOf(other)[axis]);
    sizes.push_back(sizesOf(other)[axis]);
  };
  for (int64_t axis : llvm::seq(std::ssize(axes)))
    if (axis != site.channel && llvm::any_of(input.index, [&](const Expr &e) {
          return e.usesAxis(axis);
        }))
      add(axis);
  add(site.channel);
  for (Expr &position : input.index)
    position = position.substituteAxes(positions);
  return input;
}

/// Computes `Moments::sums`.
static Value momentsOf(Builder &b, Value rows, int64_t block) {
  Exprs sizes(sizesOf(rows));
  Expr blocks = floorDiv(sizes.pop_back_val(), block);
  auto summed = llvm::to_vector(llvm::seq<int64_t>(3, 3 + std::ssize(sizes)));
  sizes.insert(sizes.begin(), {blocks, block, block});
  Exprs axes = axesOf(sizes);
  auto along = [&](int axis) {
    Exprs index(ArrayRef(axes).drop_front(3));
    index.push_back(axes[0] * block + axes[axis]);
    return b.reindex(rows, sizes, index);
  };
  return b.dot(along(1), along(2), summed);
}

namespace {
/// The moments of one input. Its entry gets an extra result for each part.
struct Probe {
  enum Part : uint8_t { Sums, Peaks, Spans, Rows, Parts };

  Moments moments;
  SmallVector<Matrix *> users = {};
};
} // namespace

static SmallVector<Value, Probe::Parts> measureRows(Builder &b, Value rows,
                                                    int64_t block) {
  ArrayRef<Expr> sizes = sizesOf(rows).drop_back();
  auto all = llvm::to_vector(llvm::seq(std::ssize(sizes)));
  Value spans = b.elementwise(
      Function::Sub, {b.reduce(Combiner::Max, rows, std::ssize(sizes)),
                      b.reduce(Combiner::Min, rows, std::ssize(sizes))});
  return {momentsOf(b, rows, block), b.reduce(Combiner::Max, rows, all),
          b.dot(spans, spans, all), b.iota({}, product(sizes))};
}

llvm::Error Calibration::measure(llvm::MutableArrayRef<Matrix> matrices) {
  mlir::IRMapping copies;
  mlir::OwningOpRef<mlir::ModuleOp> copy =
      cast<mlir::ModuleOp>(module->clone(copies));
  SmallVector<FuncOp> entries = namedEntriesOf(*copy);
  auto results = llvm::map_to_vector(entries, resultsOf);
  auto counts =
      llvm::map_to_vector(results, [](auto &own) { return own.size(); });
  std::vector<std::vector<Probe>> probes(entries.size());
  std::map<std::pair<const void *, std::vector<Expr>>, size_t> places;
  for (Matrix &matrix : matrices)
    for (const Site &site : matrix.sites) {
      Exprs sizes;
      std::optional<Source> input = inputOf(site, matrix, sizes);
      Operation *dot = copies.lookup(site.operand->getOwner());
      size_t entry = llvm::find(entries, dot->getParentOp()) - entries.begin();
      if (!input || entry == entries.size())
        continue;
      std::vector<Expr> place(input->index.begin(), input->index.end());
      auto [known, isNew] = places.try_emplace(
          {input->tensor.getAsOpaquePointer(), place}, probes[entry].size());
      if (isNew) {
        Builder b(dot);
        Moments moments(matrix.channels());
        Value rows = b.convert(
            b.reindex(copies.lookup(input->tensor), sizes, input->index),
            DType::F32);
        probes[entry].push_back({moments});
        results[entry].append(measureRows(b, rows, moments.block));
      }
      probes[entry][known->second].users.push_back(&matrix);
    }
  for (auto [entry, own] : llvm::zip_equal(entries, results))
    returnAsFloats(entry, own);

  auto program = buildForFloats(*copy, baselineCpu, weights);
  if (!program)
    return program.takeError();
  auto take = [&](size_t entry, size_t result, ArrayRef<float> values) {
    if (result < counts[entry])
      return expected.push_back(values);
    result -= counts[entry];
    Probe &probe = probes[entry][result / Probe::Parts];
    switch (result % Probe::Parts) {
    case Probe::Sums:
      return probe.moments.addSums(values);
    case Probe::Peaks:
      return probe.moments.addPeaks(values);
    case Probe::Spans:
      probe.moments.spans += values.front();
      return;
    default:
      probe.moments.rows += values.front();
    }
  };
  if (llvm::Error error = runSamples("calibrating", *program, options, take))
    return error;
  for (std::vector<Probe> &own : probes)
    for (Probe &probe : own) {
      if (!probe.moments.isFinite())
        return llvm::createStringError(
            options.quantize->samples->path + ": on these samples, '" +
            probe.users.front()->weight.getName() +
            "' is multiplied by values that are not finite, or too large");
      for (Matrix *matrix : probe.users)
        matrix->moments.merge(probe.moments);
    }
  return llvm::Error::success();
}

namespace {
/// How far one result has moved, over all the samples.
struct Deviation {
  std::string name;
  bool isFloat;
  /// Sums of squares, or for integers, counts.
  double error = 0, size = 0;
};
} // namespace

static std::vector<Deviation> listResults(FuncOp entry, bool isAlone) {
  Signature signature = Signature::of(entry);
  std::vector<Deviation> results;
  for (auto [number, result] : llvm::enumerate(resultsOf(entry)))
    results.push_back(
        {"result " + std::to_string(number), is(dtypeOf(result), Floats)});
  forEachNode(signature.results, [&](const Tree &tree) {
    if (tree.hasSlot() && !tree.name.empty() &&
        tree.slot >= signature.numArgumentSlots)
      results[tree.slot - signature.numArgumentSlots].name =
          "'" + tree.name + "'";
  });
  for (Deviation &result : results)
    result.name += isAlone ? "" : " of '" + signature.name + "'";
  return results;
}

llvm::Error Calibration::report() {
  mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  SmallVector<FuncOp> entries = namedEntriesOf(*copy);
  std::vector<std::vector<Deviation>> deviations;
  for (FuncOp entry : entries) {
    deviations.push_back(listResults(entry, entries.size() == 1));
    returnAsFloats(entry, resultsOf(entry));
  }
  auto program = buildForFloats(*copy, "native", weights);
  if (!program)
    return program.takeError();
  auto next = expected.begin();
  auto compare = [&](size_t entry, size_t result, ArrayRef<float> values) {
    Deviation &deviation = deviations[entry][result];
    for (auto [got, wanted] : llvm::zip(values, *next++)) {
      double error = got == wanted ? 0 : got - wanted;
      deviation.error += deviation.isFloat ? error * error : error != 0;
      if (std::isfinite(wanted))
        deviation.size += deviation.isFloat ? double{wanted} * wanted : 1;
    }
  };
  if (llvm::Error error =
          runSamples("measuring the error", *program, options, compare))
    return error;
  for (const std::vector<Deviation> &own : deviations)
    for (const auto &[name, isFloat, error, size] : own)
      if (size != 0)
        options.diagnose(
            {Diagnostic::Note,
             isFloat ? llvm::formatv("on the samples, {0} has a relative error "
                                     "of {1:P}",
                                     name, std::sqrt(error / size))
                           .str()
                     : llvm::formatv("on the samples, {1:P} of {0} differs",
                                     name, error / size)
                           .str()});
  return llvm::Error::success();
}
