#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tebuild::wheel {

/// Finds the names of NVIDIA's libraries among the strings of a binary or of Python source, as it streams
/// past.
class LibraryNames {
 public:
  /// Takes the file's next bytes.
  void note(std::string_view bytes);
  /// How often each name ends a string. One that the code completes, as in "libnvrtc.so.%d", ends with its
  /// dot.
  std::map<std::string, unsigned> finish() &&;

 private:
  void search(std::string_view text, std::size_t from, std::size_t to);

  std::map<std::string, unsigned> counts_;
  std::string tail_;  // of the bytes before, since a name may span two pieces
};

}  // namespace tebuild::wheel
