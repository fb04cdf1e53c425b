//===- Places.h - What a prologue reaches and checks ------------*- C++ -*-===//
//
// A prologue is not run, but read: each of its names stands for a *place*, such
// as `args[0]['mask']`, and each check states a fact about one.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_INTERPRETER_PLACES_H
#define THUNDERC_IMPORT_INTERPRETER_PLACES_H

#include "Values/Object.h"

#include <deque>

namespace thunderc::importer {

/// A refusal that points at a second place.
struct Conflict : Refusal {
  Refusal other;
};

/// A longer sequence is not unpacked by the library.

struct Place {
  struct Attribute {
    std::string name;
  };
  /// How it is reached from its parent: by an index, a key or an attribute.
  using Step = std::variant<int64_t, std::string, Attribute>;

  /// As Python would spell it, from `args`, `kwargs` or the function, `fn`.
  std::string path;
  Place *parent = nullptr;
  Step step;
  std::vector<Place *> children;
  /// The first name for it that has a type.
  syntax::Binding binding;
  /// The last name for it, as messages should call it.
  std::string name;

  // What is checked, and where.
  std::optional<Object> constant;
  std::optional<int64_t> length;
  std::optional<bool> requiresGrad;
  llvm::SMLoc checkedAt;
  /// Where it is first subscripted or measured.
  llvm::SMLoc openedAt;
  /// Whether the computation or the epilogue takes it.
  bool isPassed = false;

  /// Whether the library needs the value itself.
  bool isLeaf() const;
  bool isTensor() const;
  /// For `x.shape[1]`, the place of x; else null.
  Place *ownerOfSize() const;
};

struct Places {
  /// In the order in which the prologue reaches them.
  std::deque<Place> all;
  Place *args = nullptr, *kwargs = nullptr;
  std::vector<Place *> forComputation, forEpilogue;
  /// Where the prologue says that some arguments share memory, if it does.
  llvm::SMLoc aliasedAt;
};

/// Needs a running interpreter, for the constants.
Places readPrologue(const syntax::Graph &prologue);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_PLACES_H
