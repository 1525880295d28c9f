// The shop's own code: its shelves, its price filter and its cart.
const { products, shelfSize } = setup;
const RECENT = 10;
window.foretreeQueue ||= [];

const stored = (name) => JSON.parse(sessionStorage[name] ?? "[]");
const store = (name, value) => (sessionStorage[name] = JSON.stringify(value));
const limit = () => Number(sessionStorage.under) || undefined;

const where = () => (limit() ? { price: { lt: limit() } } : {});
const recommend = (shelf, items, more) =>
  askForetree("v1/recommend", { shelf, items, k: shelfSize, where: where(), ...more });

const inCategory = () =>
  Object.values(products)
    .filter(({ category, price }) => category === setup.category && price < (limit() ?? Infinity))
    .map(({ item }) => item);

// The script that knows the visitor's id may not have loaded yet.
const visitor = new Promise((resolve) => {
  onForetree("predicted", () => resolve(foretree.visitor()));
  setTimeout(resolve, 2000);
});

const SHELVES = {
  next: () => recommend("next", stored("viewed")),
  together: () => recommend("together", stored("cart"), { distinct: "group" }),
  trending: () => recommend("trending", [], { distinct: "group" }),
  personal: async () => {
    const asked = { visitor: await visitor, under: limit() };
    return askShop("/personal", Object.entries(asked).filter(([, value]) => value));
  },
  rank: async () =>
    inCategory().length
      ? askForetree("v1/rank", { candidates: inCategory(), items: stored("viewed") })
      : { predictions: [] },
};

function card(item) {
  const { title, picture, price, hue, url } = products[item];
  const parts = [make("div", "picture", picture), make("b", "", title), make("span", "", `€${price}`)];
  const link = Object.assign(make("a", "card", ...parts), { href: url });
  link.style.setProperty("--hue", hue);
  return link;
}

async function fill(element) {
  const { shelf } = element.dataset;
  const asked = limit();
  let cards;
  try {
    cards = (await SHELVES[shelf]()).predictions.map(({ item }) => card(item));
    if (!cards.length) cards = [make("p", "", "Nothing at this price.")];
  } catch {
    const excuse = shelf === "rank" ? "in the shop's own order" : "not available";
    cards = [make("p", "", `foretree did not answer, so these are ${excuse}.`)];
    if (shelf === "rank") cards.push(...inCategory().map(card));
  }
  if (asked !== limit()) return;
  element.replaceChildren(...cards);
  document.dispatchEvent(new Event("shop:shelf"));
}

const fillShelves = () => document.querySelectorAll("[data-shelf]").forEach(fill);

function showCart(whenEmpty = "It is empty. Add something, and see what goes with it.") {
  const cart = stored("cart");
  find("#cart-link").textContent = cart.length ? `Cart (${cart.length})` : "Cart";
  if (find("#add")) {
    find("#add").disabled = cart.includes(find("#add").value);
    find("#add").textContent = find("#add").disabled ? "In your cart" : "Add to cart";
  }
  if (!find("#order")) return;
  find("#contents").textContent = cart.map((item) => products[item].title).join(", ") || whenEmpty;
  find("#order").hidden = !cart.length;
}

function showPage() {
  const product = find("#add")?.value;
  if (product && stored("viewed").at(-1) !== product)
    store("viewed", [...stored("viewed"), product].slice(-RECENT));
  find("#under").value = sessionStorage.under ?? "";
  showCart();
  fillShelves();
}

whenParsed.then(() => {
  showPage();
  addEventListener("pageshow", (event) => event.persisted && showPage());
  find("#under").onchange = ({ target }) => {
    sessionStorage.under = target.value;
    fillShelves();
  };
  find("#add")?.addEventListener("click", ({ target }) => {
    store("cart", [...stored("cart"), target.value]);
    foretreeQueue.push(["cart", target.value]);
    showCart();
  });
  find("#order")?.addEventListener("click", () => {
    foretreeQueue.push(["purchase", stored("cart"), Date.now()]);
    store("cart", []);
    showCart("Thank you. Nothing was charged, but foretree was told of the order.");
    fillShelves();
  });
});
