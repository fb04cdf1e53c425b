//===- Launches.cpp - Entry points for modules and kernels ----------------===//

#include "Driver.h"

#include <cstring>

using namespace standin;

namespace {
struct Function {
  const Module &module;
  const Kernel &kernel;
};

struct LoadedModule {
  ~LoadedModule() {
    for (Function *function : functions)
      Handles<Function>::destroy(function);
  }

  Module module;
  std::vector<Function *> functions;
};
} // namespace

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

extern "C" {

Status cuModuleLoadData(LoadedModule **handle, const char *image) {
  return enter(__func__, [&] {
    int device = currentContext().device;
    if (strncmp(image, "\177ELF", 4) == 0)
      refuse(Status::NoBinaryForGpu);
    std::unique_ptr<LoadedModule> loaded(new LoadedModule{{image, device}, {}});
    if (loaded->module.arch > driver().capability)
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

Status cuModuleGetFunction(Function **function, LoadedModule *handle,
                           const char *name) {
  return enter(__func__, [&] {
    auto &[module, functions] = Handles<LoadedModule>::get(handle);
    auto found = module.kernels.find(name);
    if (found == module.kernels.end())
      fault(Status::NotFound, "no kernel is named ", name);
    *function = functions.emplace_back(
        Handles<Function>::add(new Function{module, found->second}));
  });
}

Status cuLaunchKernel(Function *function, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, void *stream,
                      void **values, void **extra) {
  return enter(__func__, [&] {
    auto [module, kernel] = Handles<Function>::get(function);
    if (module.device != currentContext().device)
      fault(Status::InvalidHandle, kernel.name, " belongs to another context");
    if (sharedBytes || extra)
      fault(Status::InvalidValue,
            "the stand-in has no dynamic shared memory, and no `extra`");
    Launch launch{module,
                  kernel,
                  {gridX, gridY, gridZ},
                  {blockX, blockY, blockZ},
                  std::vector<uint8_t>(kernel.bytesOf.at(Space::Parameter)),
                  driver().order,
                  driver().seed++};
    checkLimits(kernel, launch.grid, launch.block);
    for (const Variable &variable : kernel.variables)
      if (variable.space == Space::Parameter)
        memcpy(&launch.parameters[variable.offset], *values++, variable.size);
    ++driver().counters["launches"];
    streamOf(stream).enqueue([launch, function] {
      // A graph can outlive the module.
      Handles<Function>::get(function);
      execute(launch);
    });
  });
}

} // extern "C"
