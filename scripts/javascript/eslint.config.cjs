// scripts/lint runs ESLint from the top of the checkout, with these packages on NODE_PATH.
const { configs } = require("@eslint/js");
const globals = require("globals");

const CONSOLE = "services/api/console/*.js";
const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"];

module.exports = [
  configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { ignores: [CONSOLE], languageOptions: { globals: globals.node } },
  {
    files: [CONSOLE],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property }))],
    },
  },
];
