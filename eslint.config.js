import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv/", "target/", "web/static/vendor/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["web/static/**/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: {
      // Text from a trace must never become markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
  { files: ["web/static/workbench/**/*.js"], languageOptions: { sourceType: "module" } },
  { files: ["web/vendor/*.js"], languageOptions: { globals: globals.node } },
  { files: ["tests/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
