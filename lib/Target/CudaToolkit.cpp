//===- CudaToolkit.cpp - Finding the toolkit, and running ptxas -----------===//

#include "thunderc/Target/Gpu.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace thunderc;
using llvm::createStringError;
using llvm::StringRef;
namespace sys = llvm::sys;

/// The oldest that CUDA 13 assembles for.
static constexpr unsigned oldestArch = 75;

llvm::Expected<unsigned> thunderc::parseGpuArch(StringRef name) {
  unsigned arch = 0;
  StringRef digits = name == "sm_90a" ? name.drop_back() : name;
  if (!digits.consume_front("sm_") || digits.getAsInteger(10, arch) ||
      arch < oldestArch)
    return createStringError("unknown GPU architecture '" + name +
                             "': expected sm_75 or later, such as sm_90");
  return arch;
}

static std::vector<std::string> usualPlaces() {
  std::vector<std::string> places;
  for (StringRef variable : {"CUDA_HOME", "CUDA_PATH"})
    if (std::optional<std::string> value = sys::Process::GetEnv(variable))
      places.push_back(*value);
  llvm::SmallString<128> real;
  if (auto ptxas = sys::findProgramByName("ptxas");
      ptxas && !sys::fs::real_path(*ptxas, real))
    places.emplace_back(sys::path::parent_path(sys::path::parent_path(real)));
  places.insert(places.end(), {"/usr/local/cuda", "/opt/cuda", "/usr"});
  return places;
}

llvm::Expected<CudaToolkit> CudaToolkit::find(StringRef path) {
  std::vector<std::string> places =
      path.empty() ? usualPlaces() : std::vector{path.str()};
  for (const std::string &root : places) {
    CudaToolkit toolkit;
    toolkit.ptxas = root + "/bin/ptxas";
    // The second is where Debian's packages put it.
    for (StringRef folder : {"/nvvm", "/lib/nvidia-cuda-toolkit"}) {
      toolkit.libdevice = root + folder.str() + "/libdevice/libdevice.10.bc";
      if (sys::fs::can_execute(toolkit.ptxas) &&
          sys::fs::exists(toolkit.libdevice))
        return toolkit;
    }
  }
  return createStringError(
      "--target cuda needs the CUDA Toolkit's bin/ptxas and "
      "nvvm/libdevice/libdevice.10.bc, which are not in " +
      llvm::join(places, ", ") +
      "; install it, or name its folder with --cuda-path");
}

static std::string contentOf(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  return file ? (*file)->getBuffer().str() : "";
}

llvm::Expected<std::vector<std::string>>
CudaToolkit::assemble(StringRef ptx, llvm::ArrayRef<unsigned> archs,
                      bool isSpecific) const {
  llvm::SmallString<128> folder;
  if (std::error_code code = sys::fs::createUniqueDirectory("thunderc", folder))
    return createStringError(code, "cannot make a temporary folder: " +
                                       code.message());
  llvm::scope_exit cleanUp(
      [&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string source = (folder + "/kernels.ptx").str();
  if (llvm::Error error =
          llvm::writeToOutput(source, [&](llvm::raw_ostream &os) {
            os << ptx;
            return llvm::Error::success();
          }))
    return error;

  auto fileFor = [&](unsigned arch, StringRef suffix) {
    return (folder + "/" + llvm::Twine(arch) + suffix).str();
  };
  std::vector<sys::ProcessInfo> processes;
  for (unsigned arch : archs) {
    std::string log = fileFor(arch, ".log");
    processes.push_back(sys::ExecuteNoWait(
        ptxas,
        {ptxas, "-arch=" + PtxTarget{arch, isSpecific}.name(), source, "-o",
         fileFor(arch, ".cubin")},
        std::nullopt, {StringRef(), StringRef(log), StringRef(log)}));
  }
  std::vector<std::string> cubins;
  std::string failure;
  for (auto [arch, process] : llvm::zip_equal(archs, processes)) {
    if (process.Pid == sys::ProcessInfo::InvalidPid ||
        sys::Wait(process, std::nullopt).ReturnCode != 0)
      if (std::string log = contentOf(fileFor(arch, ".log"));
          !StringRef(log).contains("is not defined for option 'gpu-name'"))
        failure = ptxas + " failed for sm_" + std::to_string(arch) + ": " + log;
    cubins.push_back(contentOf(fileFor(arch, ".cubin")));
  }
  if (!failure.empty())
    return createStringError(StringRef(failure).trim());
  return cubins;
}
