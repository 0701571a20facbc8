const { configs } = require("@eslint/js");

module.exports = [configs.recommended, {
  languageOptions: { sourceType: "script" },
  rules: {
    // The scripts share one scope. tsc sees all of it, and finds the names that nothing defines.
    "no-undef": "off",
    "no-unused-vars": ["error", { vars: "local" }],
    eqeqeq: "error",
    "no-var": "error",
    "prefer-const": "error",
  },
}];
