#include "harness/suite/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "store/names.h"

namespace assay::suite {
namespace {

/// Some kernels do not list a process's children, so every process is asked for its parent.
std::multimap<int, int> children_by_parent() {
  std::multimap<int, int> children;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", gone)) {
    const std::optional<int> process = number_after("", entry.path().filename().string());
    std::string line;
    if (!process || !std::getline(std::ifstream(entry.path() / "stat"), line)) continue;
    char state = 0;
    int parent = 0;
    if (std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent) {
      children.emplace(parent, *process);
    }
  }
  return children;
}

int64_t pages_under(int process, const std::multimap<int, int>& children) {
  int64_t size = 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::ifstream("/proc/" + std::to_string(process) + "/statm") >> size >> resident >> of_files;
  int64_t pages = resident - of_files;
  const auto [first, last] = children.equal_range(process);
  for (auto child = first; child != last; ++child) pages += pages_under(child->second, children);
  return pages;
}

}  // namespace

int core_count() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

int64_t memory_limit() {
  int64_t limit = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (int64_t bytes = 0; std::ifstream(path) >> bytes) limit = std::min(limit, bytes);
  }
  return limit;
}

std::vector<int64_t> resident_bytes(const std::vector<int>& processes) {
  const std::multimap<int, int> children = children_by_parent();
  std::vector<int64_t> bytes;
  for (const int process : processes) {
    bytes.push_back(process == 0 ? 0 : pages_under(process, children) * ::sysconf(_SC_PAGESIZE));
  }
  return bytes;
}

}  // namespace assay::suite
