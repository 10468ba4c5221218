// Overlaps the backend's work with the reference's.
#pragma once

#include <future>

#include "harness/subject.h"

namespace assay {

/// Work for the backend that goes on while the reference computes. If the caller leaves before it
/// is done, the backend is stopped.
class Background {
 public:
  Background(Subject& subject, const std::function<void()>& work)
      : subject_(subject), done_(std::async(std::launch::async, work)) {}
  Background(const Background&) = delete;
  ~Background() {
    if (done_.valid()) subject_.abort();
  }
  void wait() { done_.get(); }

 private:
  Subject& subject_;
  std::future<void> done_;
};

}  // namespace assay
