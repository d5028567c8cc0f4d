#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include <cstdlib>
#include <fstream>

#include "harness/bench/session.h"
#include "support/cpus.h"

namespace tirproof::detail::bench {
namespace {

std::string processor_name(const utsname& system) {
  std::ifstream cpuinfo("/proc/cpuinfo");
  std::map<std::string, std::string> fields;
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (colon != line.npos)
      fields[line.substr(0, line.find_last_not_of("\t ", colon - 1) + 1)] = line.substr(colon + 2);
  }
  if (!fields.contains("model name")) return system.machine;
  if (!fields.contains("cpu family")) return fields["model name"];
  // A virtual machine often gives a name that fits several generations.
  return fmt::format("{} (family {}, model {})", fields["model name"], fields["cpu family"], fields["model"]);
}

}  // namespace

Details describe_host() {
  utsname system{};
  uname(&system);
  double load = 0;
  getloadavg(&load, 1);
  return {{"cpu", processor_name(system)},
          {"cpus", static_cast<double>(available_cpus())},
          {"load", load},
          {"system", fmt::format("{} {}", system.sysname, system.release)},
          {"tirproof", TIRPROOF_VERSION},
          {"date", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))}};
}

}  // namespace tirproof::detail::bench
