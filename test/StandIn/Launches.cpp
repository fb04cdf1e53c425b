//===- Launches.cpp - Entry points for modules and kernels ----------------===//

#include "Launches.h"

#include <cstring>
#include <span>

using namespace standin;

/// What a block may have without asking through cuFuncSetAttribute.
static constexpr unsigned defaultSharedBytes = 48 << 10;

struct standin::LoadedFunction {
  const Module &module;
  const Kernel &kernel;
  uint64_t maxDynamicSharedBytes;
};

namespace {
struct LoadedModule {
  ~LoadedModule() {
    for (auto [kernel, function] : functions)
      Handles<LoadedFunction>::destroy(function);
  }

  Module module;
  std::map<const Kernel *, LoadedFunction *> functions;
};

/// CUlaunchAttribute.
struct LaunchAttribute {
  enum { ProgrammaticStreamSerialization = 6 };

  int id;
  alignas(8) int value[16];
};

/// CUlaunchConfig.
struct LaunchConfig {
  Dim3 grid, block;
  unsigned sharedBytes;
  void *stream;
  const LaunchAttribute *attributes;
  unsigned numAttributes;
};
} // namespace

static unsigned maxSharedBytes(unsigned capability) {
  unsigned kilobytes = capability < 80                        ? 64
                       : capability == 80 || capability == 87 ? 163
                       : capability >= 90 && capability < 120 ? 227
                                                              : 99;
  return kilobytes << 10;
}

static void checkSize(const char *what, Dim3 size, Dim3 limits) {
  for (unsigned axis = 0; axis < 3; ++axis)
    if (!size[axis] || size[axis] > limits[axis])
      fault(Status::InvalidValue, what, " has ", "xyz"[axis], " = ", size[axis],
            ", outside 1 to ", limits[axis]);
}

static void checkLimits(const Kernel &kernel, Dim3 grid, Dim3 block) {
  checkSize(concat("the grid of ", kernel.name).c_str(), grid,
            {0x7fffffff, 65535, 65535});
  checkSize(concat("the block of ", kernel.name).c_str(), block,
            {1024, 1024, 64});
  if (volume(block) > kernel.maxThreads)
    fault(Status::InvalidValue, volume(block), " threads, where ", kernel.name,
          " allows ", kernel.maxThreads);
  if (volume(kernel.requiredBlock) && block != kernel.requiredBlock)
    fault(Status::InvalidValue, "the block is not the one that ", kernel.name,
          " requires");
}

Work standin::prepareLaunch(LoadedFunction *function, Dim3 grid, Dim3 block,
                            unsigned sharedBytes, void **values,
                            bool startsEarly) {
  auto [module, kernel, maxDynamicSharedBytes] =
      Handles<LoadedFunction>::get(function);
  if (module.device != currentContext().device)
    fault(Status::InvalidHandle, kernel.name, " belongs to another context");
  checkLimits(kernel, grid, block);
  if (sharedBytes > maxDynamicSharedBytes)
    fault(Status::InvalidValue, sharedBytes,
          " bytes of dynamic shared memory, where ", kernel.name, " allows ",
          maxDynamicSharedBytes);
  if (startsEarly && driver().capability < 90)
    fault(Status::InvalidValue,
          "programmatic stream serialization needs compute capability 9.0");
  Launch launch{module,
                kernel,
                grid,
                block,
                sharedBytes,
                startsEarly,
                std::vector<uint8_t>(kernel.bytesOf.at(Space::Parameter)),
                driver().order,
                driver().seed++};
  for (const Variable &variable : kernel.variables)
    if (variable.space == Space::Parameter)
      memcpy(&launch.parameters[variable.offset], *values++, variable.size);
  return [launch, function] {
    // A graph can outlive the module.
    Handles<LoadedFunction>::get(function);
    driver().counters["early"] += launch.startsEarly;
    execute(launch);
  };
}

static void launchKernel(const LaunchConfig &config, LoadedFunction *function,
                         void **values, void **extra) {
  if (extra)
    fault(Status::InvalidValue, "the stand-in has no `extra`");
  bool startsEarly = false;
  for (const LaunchAttribute &attribute :
       std::span(config.attributes, config.numAttributes)) {
    if (attribute.id != LaunchAttribute::ProgrammaticStreamSerialization)
      fault(Status::InvalidValue, "unknown attribute ", attribute.id);
    startsEarly = attribute.value[0];
  }
  Work work = prepareLaunch(function, config.grid, config.block,
                            config.sharedBytes, values, startsEarly);
  ++driver().counters["launches"];
  streamOf(config.stream)
      .enqueue(std::move(work),
               startsEarly ? Node::Kind::EarlyKernel : Node::Kind::Kernel);
}

extern "C" {

Status cuModuleLoadData(LoadedModule **handle, const char *image) {
  return enter(__func__, [&] {
    int device = currentContext().device;
    if (strncmp(image, "\177ELF", 4) == 0)
      refuse(Status::NoBinaryForGpu);
    std::unique_ptr<LoadedModule> loaded(new LoadedModule{{image, device}, {}});
    const Module &module = loaded->module;
    if (module.isArchSpecific ? module.arch != driver().capability
                              : module.arch > driver().capability)
      refuse(Status::NoBinaryForGpu);
    ++driver().counters["modules"];
    *handle = Handles<LoadedModule>::add(loaded.release());
  });
}

Status cuModuleUnload(LoadedModule *handle) {
  return enter(__func__, [&] {
    forbidCapture("unloading a module");
    currentContext().synchronize();
    Handles<LoadedModule>::destroy(handle);
  });
}

Status cuModuleGetFunction(LoadedFunction **function, LoadedModule *handle,
                           const char *name) {
  return enter(__func__, [&] {
    auto &[module, functions] = Handles<LoadedModule>::get(handle);
    auto found = module.kernels.find(name);
    if (found == module.kernels.end())
      fault(Status::NotFound, "no kernel is named ", name);
    const Kernel &kernel = found->second;
    LoadedFunction *&loaded = functions[&kernel];
    if (!loaded)
      loaded = Handles<LoadedFunction>::add(new LoadedFunction{
          module, kernel,
          defaultSharedBytes - kernel.bytesOf.at(Space::Shared)});
    *function = loaded;
  });
}

Status cuFuncSetAttribute(LoadedFunction *handle, int attribute, int value) {
  enum { MaxDynamicSharedBytes = 8, PreferredSharedCarveout = 9 };
  return enter(__func__, [&] {
    LoadedFunction &function = Handles<LoadedFunction>::get(handle);
    if (attribute == PreferredSharedCarveout)
      return;
    if (attribute != MaxDynamicSharedBytes)
      fault(Status::InvalidValue, "unknown attribute ", attribute);
    uint64_t bytes =
        function.kernel.bytesOf.at(Space::Shared) + unsigned(value);
    if (unsigned limit = maxSharedBytes(driver().capability); bytes > limit)
      fault(Status::InvalidValue, bytes, " bytes of shared memory for ",
            function.kernel.name, ", where the device allows ", limit);
    function.maxDynamicSharedBytes = value;
  });
}

Status cuLaunchKernel(LoadedFunction *function, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, void *stream,
                      void **values, void **extra) {
  return enter(__func__, [&] {
    launchKernel({{gridX, gridY, gridZ},
                  {blockX, blockY, blockZ},
                  sharedBytes,
                  stream,
                  nullptr,
                  0},
                 function, values, extra);
  });
}

Status cuLaunchKernelEx(const LaunchConfig *config, LoadedFunction *function,
                        void **values, void **extra) {
  return enter(__func__,
               [&] { launchKernel(*config, function, values, extra); });
}

} // extern "C"
