// One line on a terminal that says what a long job is doing. Short jobs never show it.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace assay {

class ProgressLine {
 public:
  ProgressLine();
  /// Erases the line.
  ~ProgressLine();

  void say(const std::string& text);

 private:
  void draw_until_done();

  std::mutex mutex_;
  std::condition_variable done_changed_;
  bool done_ = false;
  std::string text_ = "loading";
  std::thread drawer_;
};

}  // namespace assay
