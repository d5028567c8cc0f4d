// The CUDA Toolkit's libraries, found at run time.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace tirproof::detail::cuda {

class ToolkitLibrary {
public:
  /// `name` is "nvrtc" or "cublas". It looks in $TIRPROOF_CUDA_TOOLKIT alone if that is set, and otherwise in
  /// $CUDA_HOME, $CUDA_PATH, the home of nvcc, /usr/local/cuda and /usr. Throws CudaUnavailable.
  explicit ToolkitLibrary(std::string_view name);

  /// The toolkit's headers.
  const std::filesystem::path& include_folder() const { return include_folder_; }

  /// The arguments must have exactly the types that the library declares.
  template <typename Result = int, typename... Arguments>
  Result call(const char* function, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(symbol(function))(arguments...);
  }

private:
  void* symbol(const char* function) const;

  std::shared_ptr<void> library_;
  std::filesystem::path include_folder_;
};

}  // namespace tirproof::detail::cuda
