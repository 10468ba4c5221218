// The ways in which a job can stop. A numerical mismatch is a result, never an exception.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace assay {

class Error : public std::exception {
 public:
  explicit Error(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

  /// Callers that know the file or the node add it while the error passes through them.
  void add_place(std::string_view place) { message_ = fmt::format("{}: {}", place, message_); }

 private:
  std::string message_;
};

/// A model, a tensor file or an argument breaks the rules of its format.
struct InvalidInput : Error {
  using Error::Error;
};

/// The input is legal, but assay cannot handle it or it is past a stated limit.
struct Unsupported : Error {
  using Error::Error;
};

/// A bug in assay.
struct InternalError : Error {
  using Error::Error;
};

/// A rule asked for a rank, size or value that arrives only at run time. Its driver waits for it.
struct NotYetKnown : std::exception {
  const char* what() const noexcept override { return "a rank, size or value is not yet known"; }
};

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> message, Args&&... args) {
  throw InvalidInput(fmt::vformat(message, fmt::make_format_args(args...)));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> message, Args&&... args) {
  throw Unsupported(fmt::vformat(message, fmt::make_format_args(args...)));
}

template <class... Args>
void require(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (!holds) [[unlikely]] {
    throw InvalidInput(fmt::vformat(message, fmt::make_format_args(args...)));
  }
}

/// Runs `work`, and names `place` in any error that it throws.
template <class Work>
decltype(auto) at_place(std::string_view place, Work&& work) {
  try {
    return work();
  } catch (Error& error) {
    error.add_place(place);
    throw;
  }
}

/// Lets fmt print any type of ours that has a `to_string`.
template <class T>
struct FormatByToString {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

}  // namespace assay
