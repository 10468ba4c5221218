// Results on disk as they come, so that a killed run resumes and a long one holds few in memory.
#pragma once

#include <fstream>
#include <unordered_map>

#include "harness/suite/case.h"

namespace assay::suite {

class Journal {
 public:
  static constexpr const char* kName = "journal";

  /// Makes `folder` and takes it for this run; throws InvalidInput if another run has it. If
  /// `resumes`, the results of a run that was cut short there are kept, unless that was long ago.
  Journal(const std::string& folder, bool resumes);
  Journal(const Journal&) = delete;
  ~Journal();

  /// It replaces any earlier result with its id.
  void add(const CaseResult& result);
  bool has(const std::string& id) const { return lines_.contains(id); }
  CaseResult at(const std::string& id) const;

  /// The run is over, and the next one starts afresh.
  void remove();

 private:
  struct Line {
    int64_t offset;
    size_t size;
  };

  void read_earlier_run(const std::string& heading);
  void append(const std::string& line);

  std::string path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
  std::unordered_map<std::string, Line> lines_;
};

}  // namespace assay::suite
