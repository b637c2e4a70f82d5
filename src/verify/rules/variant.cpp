#include <fmt/core.h>

#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/variant_properties.hpp"

namespace tebuild::verify {

void check_variant(const Archive& archive, Subject& wheel) {
  constexpr const char* tag_again = "`tebuild tag --variant LABEL` writes the label and its properties";
  const std::string text = variant_file_in(archive);
  const std::string& label = wheel.name.label;
  if (label.empty()) {
    if (text.empty() || wheel.expected.has_asset_name) return;
    return wheel.report.add(
        "variant-file",
        fmt::format("it has a {}, but its name has no label, so installers take it on any machine",
                    variant_file_name),
        "give it its name back; `tebuild tag --variant ''` makes it a plain wheel");
  }
  try {
    wheel.variant = parse_variant_file(text, label);
  } catch (const Error& error) {
    return wheel.report.add("variant-file", error.what(), tag_again);
  }
  if (label == null_label && !wheel.variant->empty())
    wheel.report.add("variant-file", "the label null is reserved for the variant without properties",
                     tag_again);
  if (const Strings foreign = foreign_features(*wheel.variant); !foreign.empty()) {
    wheel.report.add(Severity::unverified, "variant-gpu",
                     "its binaries are not compared with the properties " + printable(listed(foreign)));
  }
  for (const std::string& message : broken_promises(*wheel.variant, archive, wheel.scan))
    wheel.report.add("variant-gpu", message, tag_again);
}

void check_variant_label(Subject& wheel, const Subjects& set) {
  for (const Subject& other : set) {
    if (&other == &wheel) return;  // each pair once
    if (!wheel.variant || !other.variant || other.variant == wheel.variant ||
        other.name.label != wheel.name.label || other.distribution != wheel.distribution ||
        !is_same_version(other.metadata.version, wheel.metadata.version))
      continue;
    return wheel.report.add("variant-label",
                            fmt::format("the label {} means \"{}\" here, and \"{}\" in {}", wheel.name.label,
                                        describe(*wheel.variant), describe(*other.variant), other.file_name),
                            "put what tells them apart in `variant`, such as {sm} or {cuda_major}");
  }
}

}  // namespace tebuild::verify
