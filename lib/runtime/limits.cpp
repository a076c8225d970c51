#include "runtime/limits.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace gb {
namespace {

using Path = std::filesystem::path;
using Words = std::vector<std::string>;

// v2 writes "max" for no limit, and v1 writes -1 or nearly 2^63.
constexpr int64_t kNoLimit = int64_t{1} << 62;

Words split(std::istream&& text, char separator) {
  // Or a failed allocation would pass for the end of the text, and so for no limit.
  text.exceptions(std::ios::badbit);
  Words words;
  for (std::string word; std::getline(text, word, separator);) words.push_back(word);
  return words;
}

Words split(const std::string& text, char separator) {
  return split(std::istringstream(text), separator);
}

Words lines_of(const Path& file) { return split(std::ifstream(file), '\n'); }

bool lists(const std::string& commas, const std::string& name) {
  return ("," + commas + ",").find("," + name + ",") != std::string::npos;
}

// The number after `key` on the first line that starts with it, unless it is absent or negative.
int64_t number_in(const Words& lines, const std::string& key, int64_t otherwise) {
  for (const std::string& line : lines) {
    if (!line.starts_with(key)) continue;
    const char* digits = line.c_str() + key.size();
    char* end = nullptr;
    const int64_t number = std::strtoll(digits, &end, 10);
    return end == digits || number < 0 ? otherwise : number;
  }
  return otherwise;
}

int64_t limit_in(const Path& file) { return number_in(lines_of(file), "", kNoLimit); }

// mountinfo writes spaces and backslashes as a backslash and three octal digits.
Path unescaped(std::string text) {
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos; ++at) {
    text.replace(at, 4, 1,
                 static_cast<char>(std::strtol(text.substr(at + 1, 3).c_str(), nullptr, 8)));
  }
  return text;
}

struct Group {
  Path folder;
  bool v2;
};

// Adds the group and those of its ancestors that a line of mountinfo shows. A container often has
// only its own part of the hierarchy mounted.
void add_mounted(const Words& mount, const Path& group, bool v2, std::vector<Group>& groups) {
  const Path below = group.lexically_relative(unescaped(mount[3]));
  if (below.empty() || *below.begin() == "..") return;
  groups.push_back({unescaped(mount[4]), v2});
  for (const Path& part : below) {
    if (part != ".") groups.push_back({groups.back().folder / part, v2});
  }
}

// Every group whose limits for that controller bind this process. The formats are in proc(5).
std::vector<Group> groups_of(const std::string& controller) {
  std::vector<Group> groups;
  const Words mounts = lines_of("/proc/self/mountinfo");
  for (const std::string& line : lines_of("/proc/self/cgroup")) {
    const Words fields = split(line, ':');  // id:controllers:path, where the path may have colons
    if (fields.size() < 3) continue;
    const bool v2 = fields[1].empty();
    if (!v2 && !lists(fields[1], controller)) continue;
    const Path group = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const std::string& text : mounts) {
      if (text.find(v2 ? " - cgroup2 " : " - cgroup ") == std::string::npos) continue;
      const Words mount = split(text, ' ');
      if (mount.size() > 4 && (v2 || lists(mount.back(), controller))) {
        add_mounted(mount, group, v2, groups);
      }
    }
  }
  return groups;
}

int64_t cpu_quota(const Group& group) {
  int64_t quota = kNoLimit;
  int64_t period = 0;
  if (group.v2) {
    const Words lines = lines_of(group.folder / "cpu.max");  // the quota, a space, the period
    quota = number_in(lines, "", kNoLimit);
    period = number_in(lines, std::to_string(quota) + " ", 0);
  } else {
    quota = limit_in(group.folder / "cpu.cfs_quota_us");
    period = number_in(lines_of(group.folder / "cpu.cfs_period_us"), "", 0);
  }
  return quota >= kNoLimit || period == 0 ? kNoLimit : (quota + period - 1) / period;
}

int64_t memory_left(const Group& group) {
  const Path& in = group.folder;
  // Past memory.high the kernel reclaims and throttles, which is pressure too.
  const int64_t limit = group.v2
                            ? std::min(limit_in(in / "memory.max"), limit_in(in / "memory.high"))
                            : limit_in(in / "memory.limit_in_bytes");
  if (limit >= kNoLimit) return kNoLimit;
  const int64_t charged =
      number_in(lines_of(in / (group.v2 ? "memory.current" : "memory.usage_in_bytes")), "", 0);
  // Not "file" or "cache": those include shared memory, which cannot be dropped.
  const Words stat = lines_of(in / "memory.stat");
  const std::string prefix = group.v2 ? "" : "total_";
  const int64_t reclaimable =
      number_in(stat, prefix + "active_file ", 0) + number_in(stat, prefix + "inactive_file ", 0);
  return limit - std::clamp<int64_t>(charged - reclaimable, 0, limit);
}

// Read once, because contexts are made often. Not a guarded static, whose lock a fork could keep.
int quota_in_cpus() {
  static std::atomic<int> known = 0;
  if (known == 0) {
    int64_t least = kMaxThreads;
    for (const Group& group : groups_of("cpu")) least = std::min(least, cpu_quota(group));
    known = std::max(static_cast<int>(least), 1);
  }
  return known;
}

}  // namespace

int available_cpus() {
  cpu_set_t set;
  const int cpus = sched_getaffinity(0, sizeof set, &set) == 0
                       ? CPU_COUNT(&set)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cpus, 1, quota_in_cpus());
}

int64_t available_memory() {
  int64_t least = number_in(lines_of("/proc/meminfo"), "MemAvailable:", 0) * 1024;
  for (const Group& group : groups_of("memory")) least = std::min(least, memory_left(group));
  return least;
}

}  // namespace gb
