#include "store/rehearsal.h"

#include <gtest/gtest.h>

#include <csignal>

#include "ir/error.h"

namespace assay {
namespace {

TEST(Rehearsal, OnlyACrashOrAnEndlessLoopFails) {
  EXPECT_TRUE(survives_rehearsal([] {}));
  EXPECT_TRUE(survives_rehearsal([] { invalid("an ordinary error"); }));
  EXPECT_FALSE(survives_rehearsal([] { std::raise(SIGSEGV); }));
  EXPECT_FALSE(survives_rehearsal([] {
    for (volatile bool is_stuck = true; is_stuck;) {
    }
  }));
}

}  // namespace
}  // namespace assay
