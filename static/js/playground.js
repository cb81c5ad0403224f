// Enter sends a chat message, and each answer comes into view.

document.addEventListener("keydown", (event) => {
  // With a Chinese input method, Enter first picks the characters, and must not send the message.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (event.target.matches("#composer [name=message]")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  } else if (event.target.matches("#setup input")) {
    event.preventDefault(); // Submitting would reload the page, and lose the chat.
  }
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (target.id === "outcome") target.firstElementChild?.scrollIntoView({ block: "nearest" });
  if (target.id !== "thread") return;
  const composer = document.getElementById("composer");
  composer.scrollIntoView({ block: "nearest" });
  composer.querySelector("textarea")?.focus();
});
