// What pages share whose answers follow their controls.

/** Returns a function that asks for `work(question, isLatest)`. One runs at a time, and then the latest. */
export function following(element, work) {
  let wanted = null, isWorking = false;
  return async (question = {}) => {
    wanted = question;
    if (isWorking) return;
    isWorking = true;
    element.classList.add("working");
    while (wanted) {
      const asked = wanted;
      wanted = null;
      await work(asked, () => !wanted);
    }
    element.classList.remove("working");
    isWorking = false;
  };
}

/** Returns a form's fields that are filled in. */
export const fieldsOf = (form) => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));

/** Keeps the fields in the page's address, unless a proxy might refuse so long a one. */
export const remember = (fields) => history.replaceState(null, "", String(fields).length < 4000 ? `?${fields}` : "?");
