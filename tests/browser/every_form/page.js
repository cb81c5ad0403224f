// Finds the buttons that post, and fills in their forms. It knows nothing about any one page.

window.crawler = {
  /** Each button that posts, as [path, what tells it from others with that path, element]. */
  buttons(root = document, address = location.href) {
    const general = ({ name, value }) => `${name}=${/^[a-z-]+$/i.test(value) ? value : ""}`;
    const found = [];
    for (const button of root.querySelectorAll("button:enabled, input[type=submit]:enabled")) {
      const form = button.type === "submit" && button.form?.matches("[method=post], [hx-post]") ? button.form : null;
      if (!form && !button.matches("[hx-post]")) continue;
      const target = button.getAttribute("hx-post") ?? button.getAttribute("formaction")
        ?? form.getAttribute("hx-post") ?? form.getAttribute("action") ?? "";
      const hidden = [...(form?.querySelectorAll("[type=hidden]") ?? [])];
      const switches = hidden.filter(({ value }) => ["true", "false"].includes(value));
      const marks = [button, ...switches].filter(({ name }) => name).map(general);
      const look = [form?.getAttribute("id"), form ? null : "alone", button.matches(".danger") ? "danger" : null];
      const label = [...look, ...marks].filter(Boolean).join(" ");
      found.push([new URL(target, address).pathname, label, button]);
    }
    return found;
  },

  /** The links and buttons of a page's HTML, which need not be drawn. */
  read([html, address]) {
    const root = new DOMParser().parseFromString(html, "text/html");
    const links = [...root.querySelectorAll("a[href]")].map((link) => new URL(link.getAttribute("href"), address));
    return {
      links: links.filter(({ origin }) => origin === location.origin).map(({ pathname, search }) => pathname + search),
      buttons: this.buttons(root, address).map(([path, label]) => [path, label]),
    };
  },

  /** The point at which to click this button. It costs far less than a locator, which loads a large script. */
  aim(button) {
    // A person would wait until the buttons under the last click take the pointer again.
    for (const each of document.querySelectorAll(".settling")) each.classList.remove("settling");
    button.scrollIntoView({ block: "center", inline: "center" });
    const { x, y, width, height } = button.getBoundingClientRect();
    const spot = [x + width / 2, y + height / 2];
    if (!button.contains(document.elementFromPoint(...spot))) throw new Error(`${button.outerHTML} is covered`);
    return spot;
  },

  /**
   * Brings the button into sight, fills the empty fields that need a value, and edits the field with this number.
   * Returns how many fields could be edited, whether the form can now be sent, and whether it will ask first.
   */
  prepare({ path, label, answers, edited }) {
    const button = this.button = this.buttons().find((each) => each[0] === path && each[1] === label)[2];
    const fields = [...(button.form?.elements ?? [])].filter(
      (field) => field.name && field.matches(":enabled:not(button, [readonly], [type=hidden], [type=radio])"),
    );
    const editable = fields.filter(
      (field) => field.checkVisibility() && !field.matches("[type=password], [type=file]")
        && (field.options ? field.options.length > 1 : field.value),
    );
    for (const field of fields) {
      const answer = answers[field.name] ?? (field.required ? "typed" : null);
      if (field.value || answer === null) continue;
      if (field.type === "file") attach(field, answer);
      else if (field.options) edit(field);
      else type(field, answer);
    }
    // Some fields lead to another page, which is no edit.
    let leaves = false;
    navigation.onnavigate = (event) => (leaves = true) && event.preventDefault();
    if (editable[edited]) edit(editable[edited]);
    navigation.onnavigate = null;
    for (let box = button; box; box = box.parentElement) {
      if (box.matches("details")) box.open = true;
      if (box.matches("dialog:not([open])")) box.showModal();
    }
    const form = button.type === "submit" ? button.form : null;
    const isValid = !form || form.noValidate || button.formNoValidate || form.checkValidity();
    const canSend = isValid && !leaves && button.checkVisibility({ visibilityProperty: true });
    return [editable.length, canSend, Boolean(button.dataset.confirm ?? form?.dataset.confirm)];

    function attach(field, [name, text]) {
      const files = new DataTransfer();
      files.items.add(new File([text], name));
      field.files = files.files;
    }

    function edit(field) {
      if (field.type === "checkbox") field.click();
      else if (field.options) type(field, field.options[(field.selectedIndex + 1) % field.options.length].value);
      else type(field, /^\d+$/.test(field.value) ? Number(field.value) + 1 : `${field.value}x`);
    }

    function type(field, value) {
      field.value = value;
      for (const name of ["input", "change"]) field.dispatchEvent(new Event(name, { bubbles: true }));
    }
  },
};
