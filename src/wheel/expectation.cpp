#include "tebuild/wheel/verify.hpp"

namespace tebuild::wheel {

Expectation expectation_of(const model::Target& target) {
  const model::Tuple& row = target.values;
  Expectation expected;
  expected.arch = row.get("arch");
  if (row.get("cuda") != "cpu") {
    expected.sm = split(row.get("sm"), ';');
    expected.cuda_major = row.get("cuda").substr(0, row.get("cuda").find('.'));
  }
  if (row.has("cxx11_abi")) expected.cxx11_abi = row.get("cxx11_abi") == "true";
  if (target.recipe) {
    expected.manylinux = target.recipe->manylinux;
    expected.prebuilt = !target.recipe->prebuilt.empty();
  }
  return expected;
}

}  // namespace tebuild::wheel
