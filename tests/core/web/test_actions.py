# ruff: noqa: RUF001
import re

import pytest

from foretree.web.actions import _WORDS, ACTION_LABEL, is_action_url, plain_words

ACTION_URLS = """
    /logout /Log-Out /account/sign_out /users/signOut /logoff.php /%6Cogout /%256Cogout /log/out
    /userlogout /dologout.do /weblogout /logoutuser /index.php?do=logout /abmelden /uitloggen
    /d%C3%A9connexion /cerrar-sesion /conta/sair /wyloguj /ログアウト /выход
    /sessions/close /kill_session /oidc/EndSession /terminatesession.aspx /session-destroy
    /cart /cart/add/7 /addToCart/7 /addtocart/7 /add-to-cart/7 /displaycart.jsp /ajaxcart /cartitems
    /cartupdate.php /cart2 /carts/7 /viewbasket /basketview /my_trolley /panier /winkelwagen
    /bag /bag/add /mybag /showbag.php /shopping-bag /shop/add-to-bag /de/warenkorb /koszyk
    /checkout/pay /onestepcheckout /posts/7/delete /deletepost/7 /item/7/removeItem /removeitem/7
    /unsubscribe/7 /admin /wp-admin/ /administrator /reset/7 /users/7/follow /addItem/7 /buy_now/7
    /orders/7/cancel /cancelorder/7 /beitrag/7/löschen /articles/7/supprimer
    /session/stop /saml/slo /switch-user /impersonate/7 /cartlist /cartinfo.php /cartdel /basketlist
    /removefrombag /movetobag /placeorder /apply-coupon /posts/7/del /users/7/block
    /posts/7/publish /notifications/mark-read /set-language/de /clearcache /redeem/7 /unsub/7
    /7/favorite /favourite/7 /posts/my-trip/bookmark /addFavorite/7 /posts/7/unpin /status/7/retweet
    /mail/7/archive /ada/notes/star /topics/t7/watch/ /7/pin.php /groups/7/leave /courses/7/enroll
    /save/7 /posts/hide/7/ /notify-me/7
    /lang/fr /locale/pt-BR/ /currency/EUR /language/switch/de /switch_locale/de /setlang
    /discount/SUMMER20 /discount/2024 /wp-cron.php /user/7/masquerade /hijack/release /todos/7/done
    /items/7/move_up /node/7/revert /kassa/ /varukorgen /odjava /favoris/ajouter/7 /set-theme/7
"""
PAGE_URLS = """
    / /cartoons /cartography /ink-cartridges /cartier /descartes /a-la-carte /carta /cartagena
    /basketball /gift-baskets /sleeping-bag /bags /baggage /handbag /tote-bag /bagels /badminton/7
    /address /administration /annonces /destroyer /weekend-session /sessions/endurance /exit.html
    /blog/outreach /blog-offers /catalogoutlet /design-office /design/outdoor /dialog/offline
    /adopt-outdoors /removals /caf%C3%A9 /archive /authors /payload /user/7 /account /carton /carte
    /shop /view/7 /product/7 /post/7 /page/2 /article/7 /articles /shop/all /de/artikel/7 /silk
    /silla /addis-ababa /cartel /playa-del-carmen /banana /band /blocks /publishers /restoration
    /reviews /history /groups/7 /site /denmark-readers /marketplace-orders /offset-language /slow
    /favorites /users/7/favorites /users/7/followers /bookmarks /blog/archive /archive/2024 /watch/7
    /reports/7 /products/7/watches /2024/05/star-wars /blog/my-favorite-tents
    /blog/tags/boost /shop/category/watch /language/french /discounts /discount /store/7
    /nintendo-switch /leggings /krankenkasse /refund-policy /cancelleria /acronyms
    /store/uk/tents /themes/dark
"""
ACTION_LABELS = """
    Sign out | LOG OUT | Logout (ada) | Ada Byron · Sign-out | Log me out | Exit | End session
    Delete | Delete comment on “A long title” | Remove Ridge tent from your order | Cancel order
    Cancel my subscription | Unsubscribe from these emails | Mark all as read | Close account
    Cart | Cart (2) | Your basket: 3 items, €20.00 | Bag | My bag 0 | Shopping bag | 🛒 View cart
    Proceed to checkout | Check out | Add to cart | Add to bag – $20 | Buy now | Empty basket
    shopping_cart | Like | Abmelden | Konto löschen | Warenkorb (1) | Se déconnecter | Mon panier
    Supprimer l'article | Cerrar sesión | Salir | Eliminar | Sair | Esci | Uitloggen | Logga ut
    Wyloguj się | Çıkış yap | ÇIKIŞ | Выйти | Удалить запись | Корзина | ログアウトする | 退出登录
    删除 | 로그아웃 | تسجيل الخروج | Đăng xuất
    Terminate session | Exit admin | Leave this site | Sign in as a different user | Forget me
    Add Ridge tent to your bag | You have 3 items in your bag | Review your basket | Back to cart
    Save for later | Place order | Permanently delete this file | Yes, delete it | Clear history
    Mark as spam | Ban user | Resend email | Cancel appointment | exit_to_app
    Follow Ada | Follow @ada_l | Follow Ada King, Countess of Lovelace | Follow the author
    Like Ada's photo | Block Ada | Subscribe to Tent News | Vote for Ridge tent | Bookmark | Report
    Accept invitation from Ada | Cancel order 1042 for Ridge tent | Save this recipe | Pin (3)
    Favorite | Dismiss this notice | Add friend | Save job | Leave Tent Club | Notify me
    Archive this thread | Add Ada as a friend | Save to reading list | Mark “Tents” as read | Suivre
    Mark topics read | Stop watching this topic | Bump topic | Make default | Ajouter aux favoris
    Zur Wunschliste hinzufügen | Lägg i varukorgen | Lisää ostoskoriin | Als gelesen markieren
    Marcar como leído | Cancelar suscripción | S'abonner | Odjava | Retirer du panier
"""
PAGE_LABELS = """
    Sleeping bag | Bags | Golf cart | Gift basket ideas | Cartoons | Check out our new range
    How to delete Facebook | Admin guide | Blog: outdoors | Catalog offers | Design office | Next
    Cancel culture, explained | Like a rolling stone | Clear skies ahead | Exit polls | Pay scales
    Buy guides | End of season sale | Archive | My account | View all | Shop now | See details
    Removals | Basketball | À la carte | Salir de fiesta | Schlafsack | Выходные | スカート | 2 | ›
    Back | Reviews | Order history | Back to shop | Star Wars | Flag of Peru | Blocks
    Denmark readers | Save on tents | Admin | Hide and seek | Follow the money | Favorites
    Followers | Following | Bookmarks | Watch | Read more | Annual report | Mark Twain
    Ban the bomb | Read this post | Leave the city behind | Leggi tutto | Lue lisää
    Seguir leyendo | Leggings | Refund policy
"""


def labels(text):
    return [label.strip() for label in re.split(r"[|\n]", text.strip())]


def is_action_label(label):
    return re.search(ACTION_LABEL, plain_words(label)) is not None


def test_urls_that_may_act_are_actions():
    assert [url for url in ACTION_URLS.split() if not is_action_url(url)] == []


def test_urls_that_only_hold_the_letters_of_an_action_are_pages():
    assert list(filter(is_action_url, PAGE_URLS.split())) == []


def test_labels_that_name_an_action_are_actions():
    assert [label for label in labels(ACTION_LABELS) if not is_action_label(label)] == []


def test_titles_that_only_hold_the_word_of_an_action_are_pages():
    assert list(filter(is_action_label, labels(PAGE_LABELS))) == []


def test_a_title_that_reads_like_a_command_with_a_name_counts_as_an_action():
    assert is_action_label("Block printing")


def test_the_rules_test_no_label_that_the_script_would_let_through():
    entries = _WORDS["attribute_words"] + _WORDS["attribute_values"]
    assert all(map(is_action_label, entries))


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "word", ["a ", "cart ", "add to ", "add ", "shop", "in", "cart a ", "checkout ", "/a"]
)
def test_long_runs_of_the_words_do_not_make_the_patterns_backtrack_for_ever(word):
    assert is_action_label(word * 300 + " zebra") == (word == "add to ")
    is_action_url("/" + word * 300 + "zebra")
