// What the views borrow from the report's scripts, which are not modules.
/* global hideTooltip, showTooltip, themeColour */

const [hide, show, colour] = /** @type {const} */ ([hideTooltip, showTooltip, themeColour]);

export { hide as hideTooltip, show as showTooltip, colour as themeColour };
