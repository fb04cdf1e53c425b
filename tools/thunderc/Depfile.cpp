//===- Depfile.cpp - Dependencies for Ninja and Make ----------------------===//

#include "Depfile.h"

using namespace thunderc::tool;

static std::string escape(const std::string &path) {
  std::string text;
  size_t backslashes = 0;
  for (char c : path) {
    // Make would take what follows for a command.
    if ((c >= 0 && c < ' ') || c == ';' || path.ends_with('\\'))
      throw Failure{WrongUsage, "a depfile cannot name '" + path + "'"};
    if (c == ' ' || c == '#' || c == ':')
      text.append(backslashes + 1, '\\');
    text.append(c == '$' ? 2 : 1, c);
    backslashes = c == '\\' ? backslashes + 1 : 0;
  }
  return text;
}

std::string thunderc::tool::makeDepfile(const Invocation &invocation) {
  std::string outputs, inputs;
  for (const Task &task : invocation.tasks) {
    outputs += (outputs.empty() ? "" : " ") + escape(task.output);
    if (task.input != "-")
      inputs += " \\\n  " + escape(task.input);
  }
  for (const std::string &file : invocation.sharedInputs())
    inputs += " \\\n  " + escape(file);
  return outputs + ":" + inputs + "\n";
}
