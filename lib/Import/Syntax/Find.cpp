//===- Find.cpp - Choosing among the programs in a file -------------------===//

#include "Syntax/Find.h"

#include "Syntax/Advice.h"
#include "Syntax/Excerpt.h"
#include "Syntax/Lines.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::syntax {

/// A notebook may hold the `repr` of a trace, but nobody goes further.
static constexpr unsigned mostLevelsOfStrings = 2;

static void keepLikeliest(std::vector<Candidate> &found) {
  auto best = Candidate::Doubtful;
  for (const Candidate &candidate : found)
    best = std::max(best, candidate.likelihood);
  llvm::erase_if(found,
                 [&](const Candidate &each) { return each.likelihood < best; });
}

/// In the order of the text, and all equally likely.
static std::vector<Candidate> findPrograms(ArrayRef<StringRef> lines,
                                           unsigned levelsOfStrings) {
  std::vector<Candidate> all = findJson(lines), found;
  llvm::move(findPython(lines), std::back_inserter(all));
  keepLikeliest(all);
  llvm::sort(all, [](const Candidate &a, const Candidate &b) {
    return a.loc.getPointer() < b.loc.getPointer();
  });
  // What a JSON trace quotes in a comment is no further program.
  for (Candidate &candidate : all)
    if (found.empty() || !found.back().endOfJson ||
        found.back().endOfJson <= candidate.loc.getPointer())
      found.push_back(std::move(candidate));

  if (levelsOfStrings == 0 || llvm::any_of(found, [](const Candidate &each) {
        return each.likelihood == Candidate::Likely && !each.refusal;
      }))
    return found;
  Excerpt strings = Excerpt::ofStrings(lines);
  std::vector<Candidate> quoted =
      findPrograms(splitLines(strings.text()), levelsOfStrings - 1);
  if (quoted.empty() ||
      (!found.empty() && quoted.front().likelihood < found.front().likelihood))
    return found;
  for (Candidate &candidate : quoted)
    strings.relocate(candidate);
  return quoted;
}

/// Says what the text seems to be instead.
[[noreturn]] static void refuseText(ArrayRef<StringRef> lines) {
  constexpr llvm::StringLiteral
      nodes = "this is a list of a graph's nodes, which has no types",
      headless = "this line has no 'def' above it; was the trace's start cut "
                 "off? If so";
  static constexpr struct {
    llvm::StringLiteral sign, cause, advice;
  } signs[] = {{"placeholder[target=", nodes, fxAdvice},
               {"placeholder  ", nodes, fxAdvice},
               {" = torch.ops.", headless, fxAdvice},
               {" = ltorch.", headless, thunderAdvice},
               {" = prims.", headless, thunderAdvice}};
  for (StringRef line : lines)
    for (auto [sign, cause, advice] : signs)
      if (size_t at = line.find(sign); at != line.npos)
        refuseAt(SMLoc::getFromPointer(line.data() + at), "{0}{1} {2}", cause,
                 cause == nodes ? ";" : ",", advice);
  refuse("found no trace: expected Thunder's 'def', FX's 'class' or a JSON "
         "object, in UTF-8, or in UTF-16 with a byte-order mark");
}

/// Whether they are a prologue, its computation and perhaps its epilogue.
static bool belongTogether(ArrayRef<Candidate> found) {
  auto count = [&](StringRef name) {
    return llvm::count_if(
        found, [&](const Candidate &each) { return each.name == name; });
  };
  return count("prologue") == 1 && count("computation") == 1 &&
         count("epilogue") <= 1 && count("epilogue") + 2 == std::ssize(found);
}

static llvm::MutableArrayRef<Candidate>
choose(llvm::MutableArrayRef<Candidate> found, unsigned choice,
       const llvm::SourceMgr &sources) {
  if (choice == 0 ? belongTogether(found)
                  : choice <= found.size() && belongTogether(found) &&
                        found[choice - 1].name == "prologue")
    return found;
  if (choice == 0 && found.size() > 1 &&
      llvm::all_of(found, std::mem_fn(&Candidate::refusal)) &&
      found.back().likelihood == Candidate::Doubtful)
    return found.take_back();
  if (choice > found.size() || (choice == 0 && found.size() > 1)) {
    SmallVector<std::string> list;
    for (auto [index, candidate] : llvm::enumerate(found))
      list.push_back(llvm::formatv("{0} is '{1}' at line {2}", index + 1,
                                   candidate.name,
                                   sources.FindLineNumber(candidate.loc)));
    refuseAt(found.back().loc,
             "choose one of the file's programs with --program: {0}",
             llvm::join(list, ", "));
  }
  found = found.drop_front(std::max(choice, 1U) - 1);
  if (found.front().name != "prologue")
    return found.take_front();
  found = found.take_front(belongTogether(found.take_front(3)) ? 3 : 2);
  if (!belongTogether(found))
    refuseAt(found.front().loc, "a prologue needs its computation, printed "
                                "after it in the same file");
  return found;
}

Candidate chooseProgram(const llvm::SourceMgr &sources, unsigned choice) {
  std::vector<StringRef> lines =
      splitLines(sources.getMemoryBuffer(sources.getMainFileID())->getBuffer());
  std::vector<Candidate> found = findPrograms(lines, mostLevelsOfStrings);
  if (found.empty())
    refuseText(lines);
  llvm::MutableArrayRef<Candidate> chosen = choose(found, choice, sources);
  for (const Candidate &candidate : chosen)
    if (candidate.refusal)
      throw Refusal(*candidate.refusal);
  if (chosen.size() == 1)
    return std::move(chosen.front());
  Program program;
  for (Candidate &part : chosen)
    (part.name == "prologue"   ? program.prologue.emplace()
     : part.name == "epilogue" ? program.epilogue.emplace()
                               : program.computation) =
        std::move(part.program.computation);
  chosen.front().program = std::move(program);
  return std::move(chosen.front());
}

} // namespace thunderc::importer::syntax
