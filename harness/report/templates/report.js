"use strict";

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// The buttons are made here, so that a page without JavaScript has none that does nothing.
for (const prompt of document.querySelectorAll(".copyable")) {
  const button = element("button", "copy", "Copy");
  prompt.before(button);
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(prompt.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served without HTTPS has no clipboard.
      getSelection().selectAllChildren(prompt);
      button.textContent = "Selected: copy it with the keyboard";
    }
  });
}

