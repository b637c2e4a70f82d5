#include "tebuild/binary/ar.hpp"

#include <charconv>

namespace tebuild::binary {

void for_each_in_ar(ByteSource& library, const std::function<void(ByteSource&)>& visit) {
  // A header is text: 48 bytes of name, date, owner and mode, 10 of size, and a terminator.
  constexpr std::uint64_t header_size = 60;
  for (std::uint64_t at = ar_magic.size(); at < library.size();) {
    const std::string bytes = library.read(at, header_size, "an object's header");
    ByteReader header(bytes, "an object's header");
    const std::string_view digits = header.skip(48).take(10);
    std::uint64_t size = 0;
    if (std::from_chars(digits.begin(), digits.end(), size).ec != std::errc{} || header.take(2) != "`\n") {
      throw FormatError("the object header at offset " + std::to_string(at) + " is damaged");
    }
    ByteRange object(library, at + header_size, size, "an object");
    visit(object);
    at += header_size + size + size % 2;
  }
}

}  // namespace tebuild::binary
