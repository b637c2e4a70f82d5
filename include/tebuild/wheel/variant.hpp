#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/wheel/archive.hpp"

/// The format of wheel variants (PEP 825), and the properties of NVIDIA's provider.
namespace tebuild::wheel {

inline constexpr const char* variant_file_name = "variant.json";
/// The label of the variant that has no properties, and so fits every machine.
inline constexpr const char* null_label = "null";
inline constexpr const char* sm_feature = "sm_arch";
inline constexpr const char* lower_bound_feature = "cuda_version_lower_bound";
inline constexpr const char* upper_bound_feature = "cuda_version_upper_bound";

/// The values of each feature. Those of another namespace than NVIDIA's are named "NAMESPACE :: FEATURE".
using Properties = std::map<std::string, Strings>;

/// The text of a wheel's variant.json.
std::string variant_file(const std::string& label, const Properties& properties);
/// That text as the wheel has it; "" if it has none.
std::string variant_file_in(const Archive& archive);
/// Throws Error unless the text describes this label, and no other.
Properties parse_variant_file(const std::string& text, const std::string& label);
/// Those of the label in the wheel's name; none for a plain wheel. Throws as `parse_variant_file` does.
Properties properties_of(const Archive& archive);
/// The index's file for one version, from those of its wheels.
std::string merge_variant_files(const Strings& texts);

/// "sm_arch 90_real; cuda_version_lower_bound 13.0"
std::string describe(const Properties& properties);
/// The features that only another provider than NVIDIA's can judge.
Strings foreign_features(const Properties& properties);
/// Whether the provider accepts the properties on a GPU, given a driver that is new enough.
bool promises_gpu(const Properties& properties, unsigned sm);
/// The oldest driver that the provider accepts, such as 580; 0 for any.
unsigned promised_driver(const Properties& properties);
/// The variant's place in an installer's order on a machine, where lower comes first. Nothing if it is not
/// accepted. `sm` is 0 without a GPU, and `driver` is 0 where any will do.
std::optional<std::vector<int>> preference(const Properties& properties, unsigned sm, unsigned driver);

/// The first driver that reports this CUDA version, such as 570 for "12.8"; 0 for one before 11.
unsigned first_driver_of(std::string_view cuda);
/// The oldest CUDA version whose drivers are all at least this one; "" if the table has none.
std::string cuda_that_implies(unsigned driver);

}  // namespace tebuild::wheel
