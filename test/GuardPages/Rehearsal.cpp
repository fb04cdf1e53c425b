//===- Rehearsal.cpp - A call on guarded copies ---------------------------===//

#include "Rehearsal.h"
#include "Region.h"

#include "thunderc/Runtime/Library.h"
#include "thunderc/Runtime/Strided.h"
#include "thunderc/Runtime/Values.h"

#include <algorithm>
#include <vector>

using namespace thunderc;
using namespace thunderc::guard;
using namespace thunderc::runtime;

static bool hasElements(const thunderc_value &value) {
  const thunderc_tensor &tensor = value.as.tensor;
  return value.kind == THUNDERC_TENSOR &&
         std::ranges::count(shapeOf(tensor), 0) == 0;
}

namespace {
class Rehearsal {
public:
  Rehearsal(const thunderc_library &library,
            const thunderc_signature &signature, Side side)
      : library(library), signature(signature), side(side),
        planned(signature.num_results), results(planned.size()) {}
  Rehearsal(const Rehearsal &) = delete;
  Rehearsal &operator=(const Rehearsal &) = delete;
  ~Rehearsal() {
    library.release(results.data(), results.size());
    library.release(planned.data(), planned.size());
    if (fork)
      library.destroy_instance(fork);
  }

  std::optional<std::string> run(std::span<const thunderc_value> given,
                                 thunderc_context context);
  std::string differenceFrom(const Rehearsal &other) const;

private:
  struct Argument {
    thunderc_tensor *tensor;
    const char *name;
    uintptr_t begin, end;
  };

  thunderc_value *copyTree(std::span<const thunderc_value> values,
                           const thunderc_value *expected);
  void moveTogether(std::span<Argument> group, uintptr_t end);
  void placeArguments();
  void placeResults();
  thunderc_tensor stateTensor(const char *name) const;

  const thunderc_library &library;
  const thunderc_signature &signature;
  Side side;
  std::list<Region> regions;
  std::list<std::vector<thunderc_value>> collections;
  std::vector<Argument> tensors;
  std::vector<thunderc_value> planned, results;
  thunderc_instance *fork = nullptr;
  thunderc_weights *weights = nullptr;
  thunderc_status status = THUNDERC_OK;
};
} // namespace

/// Collects the tensors, whose elements are still the caller's. Each item of
/// `expected` names the value in its place, with all that that holds.
thunderc_value *Rehearsal::copyTree(std::span<const thunderc_value> values,
                                    const thunderc_value *expected) {
  std::vector<thunderc_value> &copies =
      collections.emplace_back(values.begin(), values.end());
  for (thunderc_value &copy : copies) {
    size_t first = tensors.size();
    Argument argument{.tensor = &copy.as.tensor};
    if (isCollection(copy))
      copy.as.collection.items = copyTree(itemsOf(copy), nullptr);
    else if (hasElements(copy) && copy.as.tensor.data &&
             !isOnGpu(copy.as.tensor) &&
             findExtent(copy.as.tensor, argument.begin, argument.end))
      tensors.push_back(argument);
    if (expected)
      for (Argument &added : std::span(tensors).subspan(first))
        added.name = expected[&copy - copies.data()].name;
  }
  return copies.data();
}

void Rehearsal::moveTogether(std::span<Argument> group, uintptr_t end) {
  const Argument &first = group.front();
  size_t alignment = 1;
  for (const Argument &argument : group)
    alignment =
        std::max<size_t>(alignment, elementBytes(argument.tensor->dtype));
  char *source = firstElement(*first.tensor);
  source -= reinterpret_cast<uintptr_t>(source) - first.begin;
  Region &region = regions.emplace_back(
      std::string("the argument ") + first.name, end - first.begin, side,
      alignment, first.begin % alignment);
  memcpy(region.data(), source, end - first.begin);
  for (const Argument &argument : group) {
    thunderc_tensor &tensor = *argument.tensor;
    tensor.data = region.data() + (firstElement(tensor) - source);
    tensor.byte_offset = 0;
  }
}

/// Arguments that share memory go on sharing it.
void Rehearsal::placeArguments() {
  std::ranges::sort(tensors, {}, &Argument::begin);
  for (auto first = tensors.begin(), next = first; first != tensors.end();
       first = next) {
    uintptr_t end = first->end;
    for (; next != tensors.end() && next->begin < end; ++next)
      end = std::max(end, next->end);
    moveTogether({first, next}, end);
  }
}

void Rehearsal::placeResults() {
  // With less than its slot's alignment, a result is written somewhere else and
  // copied. The signature is the start of the runtime's Entry.
  const auto &entry = *reinterpret_cast<const Entry *>(&signature);
  for (size_t index = 0; index < results.size(); ++index) {
    if (signature.results[index].flags &
            (THUNDERC_VIEW | THUNDERC_SIZED_BY_DATA) ||
        !hasElements(planned[index]))
      continue;
    thunderc_tensor tensor = planned[index].as.tensor;
    size_t alignment = entry.slots[entry.numArgumentSlots + index].alignment;
    tensor.data = regions
                      .emplace_back("result " + std::to_string(index),
                                    spanBytes(tensor), side, alignment)
                      .data();
    results[index] = {.kind = THUNDERC_TENSOR, .as = {.tensor = tensor}};
  }
}

std::optional<std::string> Rehearsal::run(std::span<const thunderc_value> given,
                                          thunderc_context context) {
  if (library.plan(given.data(), given.size(), planned.data(), planned.size(),
                   &context.workspace_size, &context) != THUNDERC_OK)
    return std::nullopt;
  thunderc_value *arguments = copyTree(given, signature.arguments);
  placeArguments();
  placeResults();
  context.workspace = regions
                          .emplace_back("the workspace", context.workspace_size,
                                        side, THUNDERC_ALIGNMENT)
                          .data();
  // On a fork of any state, which the real call has to find as it was.
  if (library.num_state && (library.create_instance(&fork, &context) ||
                            library.copy_state(fork, &context)))
    return std::nullopt;
  context.instance = fork;
  weights = context.weights;
  // Both rehearsals have to draw the same random numbers.
  thunderc_generator generator = {};
  context.generator = &generator;
  return Region::watch(regions, [&] {
    status = library.call(arguments, given.size(), results.data(),
                          results.size(), &context);
  });
}

thunderc_tensor Rehearsal::stateTensor(const char *name) const {
  thunderc_context context = {
      .size = sizeof(context), .weights = weights, .instance = fork};
  thunderc_tensor tensor = {};
  library.get_state(name, &tensor, &context);
  return tensor;
}

std::string Rehearsal::differenceFrom(const Rehearsal &other) const {
  const char *cause = " depends on memory that the call never wrote";
  if (status != other.status)
    return std::string("the status") + cause;
  if (status != THUNDERC_OK)
    return "";
  for (size_t index = 0; index < results.size(); ++index) {
    const thunderc_value &ours = results[index], &theirs = other.results[index];
    if (hasElements(ours) && !(std::ranges::equal(shapeOf(ours.as.tensor),
                                                  shapeOf(theirs.as.tensor)) &&
                               haveSameBits(ours.as.tensor, theirs.as.tensor)))
      return "result " + std::to_string(index) + cause;
  }
  for (const thunderc_value &state :
       std::span(library.state, library.num_state))
    if (hasElements(state) &&
        !haveSameBits(stateTensor(state.name), other.stateTensor(state.name)))
      return std::string("the state ") + state.name + cause;
  return "";
}

std::optional<std::string>
guard::rehearse(const thunderc_library &library,
                std::span<const thunderc_value> arguments,
                const thunderc_context &context) {
  const thunderc_signature *signature = library.signature;
  for (const thunderc_signature *entry :
       std::span(library.entries, library.num_entries))
    if (context.entry && strcmp(context.entry, entry->name) == 0)
      signature = entry;
  Rehearsal upper(library, *signature, Side::Upper),
      lower(library, *signature, Side::Lower);
  for (Rehearsal *rehearsal : {&upper, &lower})
    if (std::optional<std::string> fault = rehearsal->run(arguments, context);
        fault != "")
      return fault;
  return upper.differenceFrom(lower);
}
