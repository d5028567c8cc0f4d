// Checks and times the rows of table.cpp on the first GPU, and adds each to results.jsonl as it ends.
// `runner arch` only prints the GPU's architecture.
// Exit status: 1 if a row is wrong, else 2 if one could not be run, else 0.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <fstream>
#include <iostream>
#include <iterator>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "harness/bench/runner/device.h"
#include "harness/bench/runner/table.h"

namespace tirproof::bundle {
namespace {

constexpr std::size_t kMostGraphNodes = 1000;
constexpr unsigned kMostSecondsForRow = 120;

template <typename... Parts>
std::string joined(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

std::string json_string(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == '"' || c == '\\' || c < ' ' || c > '~'; }, ' ');
  return '"' + text + '"';
}

std::string contents(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(path + " is missing");
  return {std::istreambuf_iterator<char>(file), {}};
}

void save(const std::string& line) {
  std::cout << line << std::endl;
  if (!(std::ofstream("results.jsonl", std::ios::app) << line << std::endl))
    throw std::runtime_error("cannot write results.jsonl");
}

template <typename T>
T load(std::string_view data, std::size_t index) {
  T value;
  std::memcpy(&value, data.data() + index * sizeof value, sizeof value);
  return value;
}

double element(Kind kind, std::string_view data, std::size_t index) {
  if (kind == Kind::Float64) return load<double>(data, index);
  if (kind == Kind::Float32) return load<float>(data, index);
  const int bits = load<std::uint16_t>(data, index), digits = kind == Kind::Float16 ? 10 : 7;
  const int top = 0x7FFF >> digits, bias = top / 2;
  const int exponent = (bits >> digits) & top, fraction = bits & ((1 << digits) - 1);
  double size =
      std::ldexp(fraction + (exponent != 0 ? 1 << digits : 0), std::max(exponent, 1) - bias - digits);
  if (exponent == top) size = fraction != 0 ? NAN : INFINITY;
  return (bits >> 15) != 0 ? -size : size;
}

/// Empty if each element that `right` holds is near the one of `given`. It holds all, or else `samples`.
std::string first_error(const Array& array, std::string_view given, std::string_view right,
                        std::string_view samples, double tolerance) {
  if (given == right) return "";
  const std::size_t width = array.element_bytes, count = right.size() / width;
  double squares = 0;
  for (std::size_t i = 0; i < count && array.kind != Kind::Exact; ++i) {
    if (const double b = element(array.kind, right, i); std::isfinite(b)) squares += b * b;
  }
  const double typical = std::sqrt(squares / static_cast<double>(count));
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t place = samples.empty() ? i : load<std::uint64_t>(samples, i);
    if (array.kind == Kind::Exact) {
      if (given.substr(place * width, width) == right.substr(i * width, width)) continue;
      return joined("element ", place, " of ", array.name, " differs");
    }
    const double a = element(array.kind, given, place), b = element(array.kind, right, i);
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && std::abs(a - b) <= tolerance * (std::abs(b) + typical)) continue;
    return joined("element ", place, " of ", array.name, " is ", a, " and should be ", b);
  }
  return "";
}

struct Timing {
  double median, spread;
  /// Members of a line of JSON.
  std::string json;
};

/// The rows of one process. Those of one problem stand together, and share its memory.
class Runner {
public:
  Runner(const Table& table, const Device& device) : table_(table), device_(device) {}

  void describe_machine() {
    std::array<char, 32> date{};
    const std::time_t now = std::time(nullptr);
    std::strftime(date.data(), date.size(), "%FT%TZ", std::gmtime(&now));
    save(joined(table_.machine, ",\"gpu\":", json_string(device_.name()), ",\"arch\":\"", device_.arch(),
                "\",\"cuda\":\"", device_.cuda_version(), "\",\"date\":\"", date.data(), "\"}"));
    const Timing copy = measure([this] { evict(); }, 1);
    for (const char* ceiling : table_.ceilings)
      save(joined(ceiling, ",\"per_second\":", 2 * kBeyondCaches / copy.median, ",\"spread\":", copy.spread,
                  '}'));
  }

  /// Whether the row is right.
  bool run(const Row& row) {
    std::string timing = "\"seconds\":null";
    if (row.work != Work::None) {
      const bool computes = row.work != Work::Copy;
      std::vector<Device::Memory> memory;
      if (computes) memory = upload(row.problem);
      for (const std::size_t bytes : row.temporaries) memory.push_back(device_.allocate(bytes));
      const std::function<void()> enqueue = prepare(row, memory);
      enqueue();
      TIRPROOF_CALL(device_, cuStreamSynchronize, device_.stream);
      if (const std::string error = computes ? check(table_.problems[row.problem]) : ""; !error.empty()) {
        save(joined(row.keys, R"(,"seconds":null,"verdict":"wrong","note":)", json_string(error), '}'));
        return false;
      }
      timing = measure(enqueue, std::max<std::size_t>(row.launches.size(), 1)).json;
    }
    save(joined(row.keys, ',', timing, row.verdict, row.note, '}'));
    return true;
  }

private:
  std::string_view part(Bytes bytes) const {
    if (bytes.offset + bytes.size > data_.size()) throw std::runtime_error("data.bin is damaged");
    return std::string_view(data_).substr(bytes.offset, bytes.size);
  }

  /// Results start as noise too, so an element that is never written shows.
  std::vector<Device::Memory> upload(std::size_t problem) {
    if (problem != problem_) {
      problem_ = problem;
      inputs_.clear();
      memory_.clear();
      peer_.clear();
      for (const Array& array : table_.problems[problem].arrays) {
        const std::string_view values = part(array.values);
        const std::size_t seed = inputs_.size(), width = array.element_bytes, count = values.size() / width;
        std::string& input = inputs_.emplace_back(array.elements * width, '\0');
        for (std::size_t i = 0; i < array.elements; ++i)
          std::memcpy(&input[i * width], &values[pick(seed, i, count) * width], width);
        memory_.push_back(device_.allocate(input.size()));
      }
    }
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      TIRPROOF_CALL(device_, cuMemcpyHtoD, *memory_[i], inputs_[i].data(), inputs_[i].size());
    return memory_;
  }

  std::function<void()> prepare(const Row& row, const std::vector<Device::Memory>& memory) {
    if (row.work == Work::Copy) return [&, this] { device_.copy(memory[1], memory[0], row.temporaries[0]); };
    if (row.work == Work::Cublas) {
      if (!cublas_) cublas_.emplace(device_);
      return [&, this] { row.gemm.enqueue(*cublas_, cublas_->handle, *memory[0], *memory[1], *memory[2]); };
    }
    CUmodule module = nullptr;
    TIRPROOF_CALL(device_, cuModuleLoadData, &module, contents(row.module).c_str());
    std::vector<CUfunction> functions;
    for (const Launch& launch : row.launches) {
      unsigned most = 0;
      for (const Launch& other : row.launches) {
        if (std::string_view(other.kernel) == launch.kernel) most = std::max(most, other.shared_bytes);
      }
      TIRPROOF_CALL(device_, cuModuleGetFunction, &functions.emplace_back(), module, launch.kernel);
      if (most == 0) continue;
      TIRPROOF_CALL(device_, cuFuncSetAttribute, functions.back(),
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(most));
    }
    return [&, this, functions] {
      for (std::size_t i = 0; i < functions.size(); ++i) {
        const auto& [kernel, grid, block, shared_bytes, arguments] = row.launches[i];
        std::vector<void*> values;
        for (const Argument& argument : arguments) {
          values.push_back(argument.array < 0 ? static_cast<void*>(const_cast<std::uint64_t*>(&argument.bits))
                                              : memory[argument.array].get());
        }
        TIRPROOF_CALL(device_, cuLaunchKernel, functions[i], grid[0], grid[1], grid[2], block[0], block[1],
                      block[2], shared_bytes, device_.stream, values.data(), nullptr);
      }
    };
  }

  /// The reference may be a sample, so every element is compared with the problem's first right row too.
  std::string check(const Problem& problem) {
    std::vector<std::string> results(problem.arrays.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Array& array = problem.arrays[i];
      if (array.expected.size == 0) continue;
      results[i].resize(inputs_[i].size());
      TIRPROOF_CALL(device_, cuMemcpyDtoH, results[i].data(), *memory_[i], results[i].size());
      std::string error =
          first_error(array, results[i], part(array.expected), part(array.samples), problem.tolerance);
      if (!error.empty()) return error;
      if (!peer_.empty()) error = first_error(array, results[i], peer_[i], {}, 2 * problem.tolerance);
      if (!error.empty()) return error + ", going by an earlier row";
    }
    if (peer_.empty()) peer_ = std::move(results);
    return "";
  }

  void evict() const { device_.copy(filler_[0], filler_[1], kBeyondCaches); }

  Timing measure(const std::function<void()>& enqueue, std::size_t nodes) const {
    std::function<double()> replay = device_.record(enqueue);
    const double once = std::max(replay(), 1e-9);
    const std::size_t most = table_.cold ? 1 : std::max<std::size_t>(kMostGraphNodes / nodes, 1);
    const auto calls =
        std::clamp<std::size_t>(static_cast<std::size_t>(table_.repetition_seconds / once), 1, most);
    replay = device_.record([&] {
      for (std::size_t i = 0; i < calls; ++i) enqueue();
    });
    const double affordable = std::max(table_.most_seconds / once, 3.0);
    std::vector<double> samples(static_cast<std::size_t>(std::min<double>(affordable, table_.repetitions)));
    replay();
    std::string listed;
    for (double& seconds : samples) {
      if (table_.cold) evict();
      seconds = std::max(replay(), 1e-9) / static_cast<double>(calls);
      listed += joined(listed.empty() ? "" : ",", seconds);
    }
    std::sort(samples.begin(), samples.end());
    const std::size_t last = samples.size() - 1;
    const double median = (samples[last / 2] + samples[last - last / 2]) / 2;
    const double spread = (samples[last - last / 4] - samples[last / 4]) / median;
    return {median, spread,
            joined("\"seconds\":", median, ",\"spread\":", spread, ",\"fastest\":", samples[0],
                   ",\"repetitions\":", samples.size(), ",\"calls\":", calls, ",\"samples\":[", listed, ']')};
  }

  const Table& table_;
  const Device& device_;
  const std::string data_ = contents("data.bin");
  const std::array<Device::Memory, 2> filler_{device_.allocate(kBeyondCaches),
                                              device_.allocate(kBeyondCaches)};
  std::optional<Cublas> cublas_;
  std::optional<std::size_t> problem_;
  std::vector<std::string> inputs_, peer_;
  std::vector<Device::Memory> memory_;
};

/// In memory that the processes share.
struct Progress {
  std::size_t row = 0;
  bool described = false, in_row = false, any_wrong = false, any_left_out = false;

  void fail(const Table& table, bool is_wrong, const std::string& why) {
    const Row& failed = table.rows[row++];
    (is_wrong ? any_wrong : any_left_out) = true;
    save(joined(failed.keys, ",\"seconds\":null", is_wrong ? R"(,"verdict":"wrong")" : failed.verdict,
                ",\"note\":", json_string(is_wrong ? why : "not measured: " + why), '}'));
  }
};

/// Stops after a row that fails, since a fault in a kernel spoils the whole process for CUDA.
void run_rows(const Table& table, Progress& progress) {
  const Device device;
  Runner runner(table, device);
  if (!std::exchange(progress.described, true)) runner.describe_machine();
  progress.in_row = true;
  try {
    for (; progress.row < table.rows.size(); ++progress.row) {
      alarm(kMostSecondsForRow);
      progress.any_wrong |= !runner.run(table.rows[progress.row]);
    }
  } catch (const std::exception& error) {
    // These are the codes from an illegal address to a failed launch, which a trap gives.
    const CUresult state = TIRPROOF_FIND(device.driver, cuStreamQuery)(device.stream);
    progress.fail(table, state >= CUDA_ERROR_ILLEGAL_ADDRESS && state <= CUDA_ERROR_LAUNCH_FAILED,
                  error.what());
  }
  alarm(0);
}

int run_table(const Table& table) {
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::runtime_error("there is no memory");
  Progress& progress = *new (shared) Progress;
  while (progress.row < table.rows.size()) {
    progress.in_row = false;
    const pid_t child = fork();
    if (child == 0) return run_rows(table, progress), 0;
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) throw std::runtime_error(std::strerror(errno));
    if (WIFSIGNALED(status) && progress.in_row && progress.row < table.rows.size()) {
      progress.fail(table, false,
                    WTERMSIG(status) == SIGALRM ? joined("it did not end in ", kMostSecondsForRow, " s")
                                                : strsignal(WTERMSIG(status)));
    } else if (status != 0) {
      progress.any_left_out = true;
      break;
    }
  }
  return progress.any_wrong ? 1 : progress.any_left_out ? 2 : 0;
}

}  // namespace
}  // namespace tirproof::bundle

int main(int count, char** /*arguments*/) try {
  using namespace tirproof::bundle;
  if (count == 1) return run_table(make_table());
  std::cout << Device().arch() << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 2;
}
