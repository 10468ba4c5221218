#include "ir/strings.h"

#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>

namespace assay {
namespace {

struct StringPool {
  std::mutex mutex;
  std::deque<std::string> texts{""};
  std::unordered_map<std::string_view, int64_t> handles{{"", 0}};
};

StringPool& string_pool() {
  static StringPool pool;
  return pool;
}

}  // namespace

int64_t intern(std::string_view text) {
  StringPool& pool = string_pool();
  const std::lock_guard lock(pool.mutex);
  if (const auto found = pool.handles.find(text); found != pool.handles.end()) return found->second;
  const auto handle = static_cast<int64_t>(pool.texts.size());
  pool.handles.emplace(pool.texts.emplace_back(text), handle);
  return handle;
}

std::string_view interned(int64_t handle) {
  StringPool& pool = string_pool();
  const std::lock_guard lock(pool.mutex);
  return pool.texts.at(handle);
}

}  // namespace assay
