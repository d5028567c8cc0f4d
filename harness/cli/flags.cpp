#include "harness/cli/flags.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "backends/llvm/target.h"
#include "harness/check/json.h"
#include "support/cpus.h"
#include "support/files.h"

namespace tirproof::detail::cli {

Argument json_flag(bool& json) { return {"--json", &json, "Print JSON, one object a line"}; }

Argument out_flag(std::string& path, std::string help) { return {"-o,--out", &path, std::move(help)}; }

Argument shape_flag(std::string& shape) {
  return {"--shape", &shape, "A workload's shape, such as 384x384x384; `tirproof list` names its sizes"};
}

Argument jobs_flag(std::int64_t& jobs) { return {"-j,--jobs", &jobs, "CPUs to use; all by default"}; }

Argument timeout_flag(double& seconds) {
  return {"--timeout", &seconds, fmt::format("Seconds for one proof; {:g} by default", seconds)};
}

Argument function_flag(std::string& name) {
  return {"--function", &name, "The one function of a module to use"};
}

Argument assume_flag(std::vector<std::string>& assumptions) {
  return {"--assume", &assumptions,
          "Such as '1 <= n <= 4096', '0 <= ids < 100', 'distinct(ids)' or 'sorted(sums)'; may be repeated"};
}

Argument intrinsic_flag(std::vector<std::string>& files) {
  return {"--intrinsic", &files, "A file of tensor intrinsics; may be repeated"};
}

Argument size_flag(std::vector<std::string>& sizes) {
  return {"--size", &sizes,
          "The value of a symbolic size or of a Python argument, such as n=37; may be repeated"};
}

Argument library_flag(std::vector<std::string>& libraries) {
  return {"--library", &libraries, "A shared library for external calls; may be repeated"};
}

Argument dialect_flag(std::string& dialect) {
  return {"--dialect", &dialect, "TVM's dialect to print", false, {"current", "0.20"}};
}

Argument lowering_flag(std::string& lowering) {
  return {"--lowering",
          &lowering,
          "Whose build of the programs a proof must hold for; TVM's by default",
          false,
          {"tvm", "tirproof"}};
}

Argument barriers_flag(bool& assume_barriers) {
  return {"--assume-barriers", &assume_barriers,
          "ThreadSync is still to come: launched kernels get its barriers"};
}

Argument faults_flag(bool& all_faults) {
  return {"--all-faults", &all_faults, "Go on past the first fault, and list each distinct one"};
}

Argument scheduler_flag(std::string& scheduler) {
  return {"--scheduler",
          &scheduler,
          "Whose result of a trace to prove; by default TVM's, where a TVM is found",
          false,
          {"tvm", "tirproof"}};
}

Argument target_flag(std::string& name, bool (*can_use)(const Target& target)) {
  Argument flag{"--target", &name, fmt::format("Where to run; {} by default", name)};
  for (const Target& target : targets()) {
    if (can_use(target)) flag.add_choice(target.name, target.help);
  }
  return flag;
}

Dialect dialect_named(const std::string& name) { return name == "0.20" ? Dialect::Tvm020 : Dialect::Current; }

int job_count(std::int64_t jobs) {
  if (jobs < 0 || jobs > 4096)
    throw InputError(fmt::format("--jobs must be from 1 to 4096, but is {}", jobs));
  return jobs == 0 ? available_cpus() : static_cast<int>(jobs);
}

std::chrono::milliseconds timeout_of(double seconds) {
  if (!(seconds > 0 && seconds <= 1e6))
    throw InputError(
        fmt::format("--timeout must be above 0 and at most 1000000 seconds, but is {}", seconds));
  return std::chrono::milliseconds(static_cast<std::int64_t>(std::ceil(seconds * 1e3)));
}

Sizes parse_sizes(const std::vector<std::string>& texts) {
  Sizes sizes;
  for (const std::string& text : texts) {
    const std::size_t equals = text.find('=');
    const char* end = text.data() + text.size();
    std::int64_t value = 0;
    if (equals == 0 || equals == std::string::npos ||
        std::from_chars(text.data() + equals + 1, end, value).ptr != end || value < 1)
      throw InputError(
          fmt::format("the size `{}` must be a name and a whole number from 1, such as n=37", text));
    if (!sizes.emplace(text.substr(0, equals), value).second)
      throw InputError(fmt::format("--size gives `{}` twice", text.substr(0, equals)));
  }
  return sizes;
}

std::vector<Argument> ProofFlags::arguments() {
  return {function_flag(function),
          assume_flag(assumptions),
          intrinsic_flag(intrinsics),
          {"--exact", &exact, "Accept only the same operations in the same order"},
          timeout_flag(timeout)};
}

std::vector<Argument> ProofFlags::algebra_arguments() {
  return {{"--algebraic", &algebraic, "Accept equality over the reals, which bounds no rounding error"},
          {"--ignore-casts", &ignore_casts, "As --algebraic, and read casts to a narrower float as exact"}};
}

ProofOptions ProofFlags::options() const {
  if (exact && (algebraic || ignore_casts))
    throw InputError(
        "--exact accepts less than the default, and --algebraic and --ignore-casts more: give one");
  ProofOptions result;
  result.assumptions = assumptions;
  result.exact = exact;
  result.algebraic = algebraic;
  result.ignore_casts = ignore_casts;
  result.assume_barriers = assume_barriers;
  result.all_faults = all_faults;
  result.lowering = lowering == "tvm" ? Lowering::Tvm : Lowering::Tirproof;
  result.timeout = timeout_of(timeout);
  result.function = function;
  result.jobs = job_count(jobs);
  for (const std::string& file : intrinsics) {
    for (auto& intrinsic : read_intrinsics(source_from_file(file)))
      result.intrinsics.push_back(std::move(intrinsic));
  }
  return result;
}

Outputs ProofFlags::outputs(std::vector<std::filesystem::path> inputs) const {
  inputs.insert(inputs.end(), intrinsics.begin(), intrinsics.end());
  return Outputs(inputs);
}

std::vector<Argument> FuseFlags::arguments() {
  return {{"--tile-size", &tile_sizes_, "For a graph: a power of two, once for each non-reduction dimension"},
          {"--reduction-tile-size", &reduction_tile_sizes_,
           "For a graph: a power of two, shared among the dimensions of each reduction"},
          {"--allow-split", &allow_split_, "For a graph: make several kernels where one is not possible"}};
}

FuseOptions FuseFlags::options(bool exact) const {
  if (reduction_tile_sizes_.size() > 1)
    throw InputError("--reduction-tile-size is given once; the reduced dimensions share it");
  FuseOptions options{.tile_sizes = tile_sizes_, .allow_split = allow_split_, .keep_order = exact};
  if (!reduction_tile_sizes_.empty()) options.reduction_tile_size = reduction_tile_sizes_[0];
  return options;
}

Sizes machine_constants(const std::string& arch, const std::string& triple) {
  const cpu::Target target = cpu::find_target({.cpu = arch, .triple = triple});
  return {{"LANES", target.vector_bits / bits(Type::Float32)}, {"REGISTERS", target.vector_registers}};
}

std::vector<Argument> ProgramFlags::arguments(const std::string& purpose) {
  return {{"PROGRAM", &name, "TVMScript, a graph, or a workload's name or folder", true},
          shape_flag(shape),
          size_flag(sizes),
          {"--schedule", &schedule, "A trace, a script, or the name of a workload's schedule; " + purpose}};
}

Inputs ProgramFlags::read(const ProofFlags& proof, const Target& target,
                          const CompileOptions& options) const {
  NamedProgram program = load_program(name, shape);
  const bool is_gpu = target.schedules == Target::Schedules::Gpu;
  const Sizes machine = !program.workload || schedule.empty() ? Sizes()
                        : target.is_native ? machine_constants(options.arch, options.triple)
                                           : machine_constants();
  const Source script = program.schedule(schedule, is_gpu ? "cuda" : "cpu", machine);
  Outputs outputs = proof.outputs(program.files);
  if (script) outputs.add_input(script->name());
  Inputs inputs{std::move(program), script, std::move(outputs)};
  for (const std::string& text : sizes) {
    const std::size_t equals = text.find('=');
    // It throws, with the form that a size must have.
    if (equals == 0 || equals == std::string::npos) parse_sizes({text});
    if (!inputs.given->values.emplace(text.substr(0, equals), text.substr(equals + 1)).second)
      throw InputError(fmt::format("--size gives `{}` twice", text.substr(0, equals)));
  }
  return inputs;
}

Sizes Inputs::symbolic_sizes() const {
  std::vector<std::string> texts;
  for (const auto& [name, value] : given->values) {
    if (!given->used.contains(name)) texts.push_back(fmt::format("{}={}", name, value));
  }
  return parse_sizes(texts);
}

ProofOptions Inputs::at_sizes(ProofOptions options, const Module& module) const {
  for (const auto& [name, value] : given->values) {
    const auto has_it = [&](const Function& function) {
      return std::ranges::count(function.sizes, name, &Var::name) > 0;
    };
    if (given->used.contains(name) || std::ranges::any_of(module.functions, has_it)) continue;
    throw InputError(fmt::format(
        "--size gives `{}`, which is no symbolic size, and no name whose value the file leaves open", name));
  }
  for (const auto& [name, value] : symbolic_sizes())
    options.assumptions.push_back(fmt::format("{} == {}", name, value));
  return options;
}

std::vector<Argument> ReportFlags::arguments() {
  return {out_flag(out, "Write the result to this file"), json_flag(json)};
}

bool ReportFlags::colour() const { return out.empty() && colour_output(); }

std::vector<Argument> AnalysisFlags::arguments() {
  return joined({program.arguments("it is applied first, and not proved"),
                 {function_flag(proof.function), assume_flag(proof.assumptions),
                  intrinsic_flag(proof.intrinsics), timeout_flag(proof.timeout), jobs_flag(proof.jobs)},
                 report.arguments()});
}

Exit AnalysisFlags::run(
    const std::function<check::Analysis(const Module&, const ProofOptions&)>& analyse) const {
  const ProofOptions options = proof.options();
  const Inputs inputs = program.read(proof);
  inputs.outputs.check_named(report.out);
  const Module module = check::load_module(inputs.sources(), options);
  const check::Analysis found = analyse(module, inputs.at_sizes(options, module));
  print_or_write(report.out, report.json ? found.json : found.text);
  return exit_for(found.outcome);
}

std::vector<Argument> KernelFlags::arguments() {
  return joined(
      {program_.arguments("it is applied first, and proved"),
       {{"--unchecked", &unchecked_, "Go on without a proof"}, barriers_flag(proof_.assume_barriers)},
       fusion_.arguments(),
       proof_.arguments(),
       proof_.algebra_arguments()});
}

check::Kernel KernelFlags::load(const Inputs& inputs, const Target& target, bool json) const {
  try {
    check::Kernel kernel = check::load_kernel(
        inputs.sources(), {proof_.options(), fusion_.options(proof_.exact), target.fusing, unchecked_});
    print_splits(kernel.splits);
    if (kernel.proof) require_proved(*kernel.proof);
    return kernel;
  } catch (const check::Unproved& stop) {
    if (json) fmt::print("{}\n", to_json(stop.proof));
    throw;
  }
}

std::vector<Argument> joined(std::initializer_list<std::vector<Argument>> lists) {
  std::vector<Argument> all;
  for (const std::vector<Argument>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

void print_splits(const std::vector<std::string>& splits) {
  for (const std::string& why : splits) fmt::print(stderr, "note: one more kernel, since {}\n", why);
}

void require_proved(const Proof& proof) {
  if (proof.outcome() != Outcome::Proved) throw check::Unproved{proof};
  for (const std::string& warning : proof.warnings) fmt::print(stderr, "warning: {}\n", warning);
}

Json proof_record(const std::optional<Proof>& proof) {
  return proof ? check::json_of(*proof) : make_record({{"verdict", "unchecked"}});
}

void print_or_write(const std::string& file, const std::string& text) {
  if (file.empty()) {
    fmt::print("{}", text);
  } else {
    write_file(file, text);
  }
}

bool colour_output() { return isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr; }

Exit exit_for(Outcome outcome) {
  return outcome == Outcome::Proved    ? Exit::Passed
         : outcome == Outcome::Refuted ? Exit::Failed
                                       : Exit::Unknown;
}

Exit combined(Exit a, Exit b) {
  for (const Exit status : {Exit::Bug, Exit::Failed, Exit::BadInput, Exit::Unknown}) {
    if (a == status || b == status) return status;
  }
  return Exit::Passed;
}

}  // namespace tirproof::detail::cli
