//===- Samples.h - Calls of a side program ----------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_RUNNING_SAMPLES_H
#define THUNDERC_DRIVER_RUNNING_SAMPLES_H

#include "Running/SideProgram.h"

#include <deque>

namespace thunderc {

class Samples {
public:
  /// In the order of their names. A tensor `SAMPLE.ARGUMENT` belongs to
  /// `SAMPLE`, and an argument that a sample lacks is looked for in `weights`.
  static llvm::Expected<std::unique_ptr<Samples>>
  read(SideProgram &program, const WeightFile &file,
       ArrayRef<WeightFile> weights);
  /// One for each entry: floats near 1, bools that are true, and other integers
  /// that are 0. It fails for symbolic sizes.
  static llvm::Expected<std::unique_ptr<Samples>> makeUp(SideProgram &program);

  /// Resets the state, and makes each call. The results are kept, so that only
  /// the first run allocates.
  llvm::Error run();
  /// The same for a program of FloatResults.h, keeping nothing. `visit` gets
  /// the entry's number, the result's number and its elements.
  llvm::Error
  visitFloats(function_ref<void(size_t, size_t, ArrayRef<float>)> visit);

  size_t size() const { return calls.size(); }

  explicit Samples(SideProgram &program) : program(program) {}
  ~Samples();

private:
  struct Call {
    /// For messages.
    std::string label;
    size_t entry;
    ArrayRef<thunderc_value> arguments;
    std::vector<thunderc_value> results = {};
  };
  /// Fills in one tensor or number among the arguments.
  using Supply = function_ref<llvm::Error(thunderc_value &)>;

  llvm::Error forEachCall(function_ref<llvm::Error(Call &)> make);
  llvm::Error add(const std::string &label, size_t entry, Supply supply);
  /// Copies a signature's arguments, with `supply` for all but constants.
  llvm::Expected<ArrayRef<thunderc_value>>
  fill(ArrayRef<thunderc_value> expected, Supply supply);
  char *allocate(size_t bytes);

  SideProgram &program;
  std::vector<Call> calls;
  std::deque<std::vector<thunderc_value>> lists;
  llvm::BumpPtrAllocator memory;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_RUNNING_SAMPLES_H
